"""Rows are written into tables as people write them, and nothing else changes."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fp4sub.boards import BOARDS, find_board
from fp4sub.errors import InputError
from fp4sub.sources import Sources
from fp4sub.tables import Row
from fp4sub.tuning.editor import TableEditor, exactly
from fp4sub.tuning.plans import plans_for

GEMM = find_board("gemm").target("B200")
SHAPE = GEMM.board.shape("m: 1; n: 8; k: 256")
WHEN = "{m: 1, n: 8, k: 256}"
HEIGHTS = 1, 20, 100, 200, 1000, 2000


def set_row(editor, target, shape, config, note="measured", in_place=False):
    table = editor.table(target)
    row = table.row_for(shape)
    when = row.when if in_place else exactly(target, shape)
    editor.set_row(target, table.rows.index(row), Row(when, config, note, ""))
    row = editor.table(target).row_for(shape)
    assert (row.when, row.config, row.note) == (when, config, note)


@pytest.fixture
def edited(tmp_path):
    def edit(text, note="measured", target=GEMM, in_place=False, **changes):
        (tmp_path / "table.yaml").write_bytes(text.encode())
        editor = TableEditor(Sources(tmp_path), "table.yaml")
        config = replace(editor.table(target).row_for(SHAPE).config, **changes)
        set_row(editor, target, SHAPE, config, note, in_place)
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
            f"\n  - when: {WHEN}\n    note: measured\n    <<: &deep {{stages: 4}}\n"
            "    stages: 2\n  - *deep\n",
        ),
        (
            f"\n  - {{when: {WHEN}, stages: &s 4}}\n  - {{stages: *s}}",
            f"\n  - {{when: {WHEN}, note: measured, stages: 2}}\n  - {{stages: &s 4}}",
        ),
    ],
)
def test_only_the_row_changes(edited, before, after):
    assert edited(table(before), stages=2) == table(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" [{}]", " [{note: measured, stages: 2}]"),
        ("\n  - note:\n    stages: 4", "\n  - note: measured\n    stages: 2"),
        ("\n  - {stages: 4} # rest", "\n  - {note: measured, stages: 2} # rest"),
        ("\n  - block_m: 64 # few", "\n  - note: measured\n    block_m: 64 # few\n    stages: 2"),
        (
            "\n  - when: {m: {max: 8}}\n  - {}",
            "\n  - when: {m: {max: 8}}\n    note: measured\n    stages: 2\n  - {}",
        ),
    ],
)
def test_a_range_or_the_catch_all_changes_where_it_stands(edited, before, after):
    assert edited(table(before), in_place=True, stages=2) == table(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("triton: {block_m: 8}", "triton: {block_m: 32, split_k: 2}"),
        ("triton: {}", "triton: {block_m: 32, split_k: 2}"),
        ("triton: {<<: *small}", "triton: {<<: *small, block_m: 32, split_k: 2}"),
        (
            "triton:\n        block_m: 8 # few\n        <<: *small\n      hip: {stages: 2}",
            "triton:\n        block_m: 32 # few\n        <<: *small\n        split_k: 2\n"
            "      hip: {stages: 2}",
        ),
        (
            "block_m: 8\n      triton:\n        <<: *small",
            "block_m: 32\n      triton:\n        <<: *small\n        split_k: 2",
        ),
        ("triton: *small", "triton: *small\n      block_m: 32\n      split_k: 2"),
        (
            "triton: &own {block_m: 8}",
            "triton: &own {block_m: 8}\n      block_m: 32\n      split_k: 2",
        ),
    ],
)
def test_a_kernels_own_mapping_takes_the_changes_unless_it_is_shared(edited, before, after):
    head = (
        "version: 1\nMI355X:\n  defaults: {kernel: triton, triton: &small {block_m: 8, warps: 8}}\n"
    )
    text = head + "  shapes:\n    - note: measured\n      "
    target = find_board("mxfp4-mm").target("MI355X")
    assert (
        edited(text + before, target=target, in_place=True, block_m=32, split_k=2) == text + after
    )


def test_a_row_goes_above_one_that_is_an_alias(edited):
    text = "version: 1\nB200:\n  defaults: &usual {stages: 3}\n  shapes:\n  - *usual\n"
    added = f"  - when: {WHEN}\n    note: measured\n    stages: 2\n  - *usual"
    assert edited(text, stages=2) == text.replace("  - *usual", added)


def test_an_anchor_moves_to_an_alias_and_not_to_a_comment(edited):
    rows = f"\n  - {{when: {WHEN}, stages: &s.1 4}} # for *s.1\n  - {{stages: *s.1}}"
    assert edited(table(rows), stages=2).endswith("# for *s.1\n  - {stages: &s.1 4}")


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
        edited(table(f"\n  - &row {{when: {WHEN}}}\n  - {{<<: *row, when: {{}}}}"), stages=2)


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
    set_row(editor, target, plan.shapes[0], hip)
    assert "# eight\n" in editor.content().decode()
    assert editor.content().endswith(b"\n    - {<<: &short {block_k: 512}, warps: 2}\n")


@pytest.mark.parametrize(
    "target", [board.target(gpu) for board in BOARDS for gpu in board.kernels], ids=str
)
@pytest.mark.parametrize("in_place", [False, True])
@settings(max_examples=2)
@given(data=st.data())
def test_the_packaged_tables_take_whatever_a_search_may_find(target, in_place, data):
    editor = TableEditor(Sources(), f"configs/{target.board.name}.yaml")
    comments = re.findall("# .*", editor.content().decode())
    others = [f"m: {m}; k: 768" for m in HEIGHTS]
    if "n" in target.board.dimensions:
        others = [f"{spec}; n: 16" for spec in others]
    for plan in plans_for(target, others if in_place else [], Sources(), in_place):
        seed = data.draw(st.sampled_from(plan.seeds[::-1]))
        key = data.draw(st.sampled_from(list(seed.choices)))
        config = seed.adjusted({key: data.draw(st.sampled_from(seed.choices[key]))}, target) or seed
        set_row(editor, target, plan.shapes[0], config, in_place=in_place)
    assert re.findall("# .*", editor.content().decode()) == comments
