"""Rows are written into tables as people write them, and nothing else changes."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from fp4sub.boards import BOARDS, find_board
from fp4sub.errors import InputError
from fp4sub.sources import Sources
from fp4sub.tuning.editor import TableEditor
from fp4sub.tuning.plans import plans_for

GEMM = find_board("gemm").target("B200")
SHAPE = GEMM.board.shape("m: 1; n: 8; k: 256")
WHEN = "{m: 1, n: 8, k: 256}"


@pytest.fixture
def edited(tmp_path):
    def edit(text, note="measured", **changes):
        (tmp_path / "table.yaml").write_bytes(text.encode())
        editor = TableEditor(Sources(tmp_path), "table.yaml")
        config = structs.replace(editor.table(GEMM).row_for(SHAPE).config, **changes)
        editor.set_row(GEMM, SHAPE, config, note)
        assert editor.table(GEMM).row_for(SHAPE).note == note
        return editor.content().decode()

    return edit


def table(rows):
    return f"version: 1 # ours\n\nb200:\n  defaults: {{block_m: 64, stages: '3'}}\n  shapes:{rows}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\n    - when: {k: 512}\n    # the rest\n    - {block_m: 128}  # why\n",
            f"\n    - when: {{k: 512}}\n    - when: {WHEN}\n      note: measured\n"
            "      block_m: 128\n      stages: 2\n    # the rest\n    - {block_m: 128}  # why\n",
        ),
        (
            f"\n  - stages: 4 # was 3\n    when: {WHEN} # mine\n    note: 'a guess'\n  - {{}}",
            f"\n  - stages: 2 # was 3\n    when: {WHEN} # mine\n    note: measured\n  - {{}}",
        ),
        (
            "\n  -\n    when:\n      m: 1\n      n: 8\n      k: 256 # last\n\n  # next\n  - {}\n",
            "\n  -\n    when:\n      m: 1\n      n: 8\n      k: 256 # last\n    note: measured\n"
            "    stages: 2\n\n  # next\n  - {}\n",
        ),
        (" [{}]\n", f" [{{when: {WHEN}, note: measured, stages: 2}}, {{}}]\n"),
        (
            f"\n  - {{when: {{k: 512}}, stages: &s 4}}\n  - {{when: {WHEN}, stages: *s}}\n  - {{}}",
            f"\n  - {{when: {{k: 512}}, stages: &s 4}}\n"
            f"  - {{when: {WHEN}, note: measured, stages: 2}}\n  - {{}}",
        ),
        (
            f"\n  - when: {WHEN}\n    <<: &deep {{stages: 4}}\n  - *deep\n",
            f"\n  - when: {WHEN}\n    note: measured\n    stages: 2\n"
            "    <<: &deep {stages: 4}\n  - *deep\n",
        ),
    ],
)
def test_only_the_row_changes(edited, before, after):
    assert edited(table(before), stages=2) == table(after)


def test_line_endings_and_the_byte_order_mark_stay(edited):
    text = table("\n    - {}\n")
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert edited(saved, stages=2) == "\ufeff" + edited(text, stages=2).replace("\n", "\r\n")


@pytest.mark.parametrize("note", ["a: b, {c} #d", 'say "\\"', "1.5 µs on X (y)", "true", "a\nb"])
@pytest.mark.parametrize("rows", [" [{}]", "\n  - {}"])
def test_any_note_stays_text(edited, rows, note):
    assert "note: " in edited(table(rows), note)


def test_a_change_that_would_reach_another_row_is_refused(edited):
    with pytest.raises(InputError, match="stages=2"):
        edited(table(f"\n  - {{when: {WHEN}, stages: &s 4}}\n  - {{stages: *s}}"), stages=2)


def test_another_kernel_drops_the_old_ones_keys_and_hands_on_their_anchor(tmp_path):
    target = find_board("mxfp4-mm").target("MI355X")
    (tmp_path / "table.yaml").write_text(
        "version: 1\nMI355X:\n  shapes:\n    - when: {m: 4, n: 2880, k: 512}\n"
        "      warps: 8 # eight\n      <<: &short {block_k: 512}\n      mfma: 32\n"
        "    - {<<: *short, warps: 2}\n"
    )
    editor = TableEditor(Sources(tmp_path), "table.yaml")
    (plan,) = plans_for(target, ["m: 4; n: 2880; k: 512"], Sources())
    (hip,) = (seed for seed in plan.seeds if seed.name == "hip")
    editor.set_row(target, plan.shape, hip, "measured")
    assert editor.table(target).row_for(plan.shape).config == hip
    assert "# eight\n" in editor.content().decode()
    assert editor.content().endswith(b"\n    - {<<: &short {block_k: 512}, warps: 2}\n")


@pytest.mark.parametrize(
    "target", [board.target(gpu) for board in BOARDS for gpu in board.kernels], ids=str
)
@settings(max_examples=2)
@given(data=st.data())
def test_the_packaged_tables_take_whatever_a_search_may_find(target, data):
    editor = TableEditor(Sources(), f"configs/{target.board.name}.yaml")
    comments = re.findall("# .*", editor.content().decode())
    for plan in plans_for(target, [], Sources()):
        seed = data.draw(st.sampled_from(plan.seeds[::-1]))
        key = data.draw(st.sampled_from(list(seed.choices)))
        config = seed.adjusted({key: data.draw(st.sampled_from(seed.choices[key]))}, target) or seed
        editor.set_row(target, plan.shape, config, "measured")
        assert editor.table(target).row_for(plan.shape).config == config
    assert re.findall("# .*", editor.content().decode()) == comments
