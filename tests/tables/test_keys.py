"""Keys that a table declares."""

import re

import pytest

from fp4sub.boards import find_board
from fp4sub.checks.compilation import compile_submission
from fp4sub.errors import InputError
from fp4sub.render import render
from fp4sub.sources import Sources
from tests.test_docs import blocks

GEMM = find_board("gemm").target("B200")
(MANUAL,) = blocks("docs/your-own-kernel.md")


@pytest.fixture
def rendered(tmp_path):
    def rendered(table, template=None, **settings):
        for name, text in ("configs/gemm.yaml", table), ("templates/boards/gemm.py.j2", template):
            if text:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text)
        return render(GEMM, Sources(tmp_path), settings)

    return rendered


def test_a_template_picks_rows_as_it_is_rendered_and_at_run_time(rendered):
    template = """\
picked = {{ row(m=64).threads }}, {{ row(m=65).threads }}, {{ row(k=256).threads }}
every = {{ rows | map(attribute="threads") | list }}
{{ dispatch }}
"""
    exec(rendered(MANUAL, template).text, names := {})
    assert names["picked"] == (128, 256, 256)
    assert [names["every"][names["row_index"](m, 8, 256)] for m in (64, 65)] == [128, 256]


def test_a_size_that_the_board_lacks_is_an_error(rendered):
    with pytest.raises(InputError, match=r"j2:1: unknown size 'width'"):
        rendered(MANUAL, "{{ row(width=1).threads }}")


def test_a_knob_on_our_kernel_reaches_its_rows_and_the_tuner(rendered):
    submission = rendered(MANUAL, unroll="4")
    assert submission.text.count("static constexpr auto unroll = 4;") == 2
    assert [build.findings for build in compile_submission(submission.text, GEMM)] == [()]
    details = submission.table.configs[0].space(GEMM, GEMM.board.ranked[0]).details
    assert details["unroll"] == (1, 2, 4) and "stages" in details


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ("[2, -1, 2]", (2, -1)),
        ("[True, false]", (True, False)),
        ("[0.5, 1, fast]", ("0.5", "1", "fast")),
    ],
)
def test_values_are_numbers_truth_values_or_words(rendered, values, wanted):
    table = rendered(MANUAL.replace("[1, 2, 4]", values).replace(" * unroll", "")).table
    assert dict(table.own_keys.choices)["unroll"] == wanted


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "threads: 128",
            "threads: 100",
            ":9: threads: 100 cannot work .* nearest that fits is threads: 128",
        ),
        (
            "- {}",
            "- {threads: 512, unroll: 4}",
            ":10: .* requires threads \\* unroll .* threads: 256",
        ),
        ("threads: 128", "thread: 128", ":9: .* Did you mean threads"),
        ("threads * unroll", "threads * unrol", ":5: unknown key 'unrol'"),
        ("threads * unroll", "threads * stages * 2", ":10: .* requires threads"),
        ("threads * unroll", "threads *", ":5: cannot read"),
        ("threads * unroll", "threads // 0", "which fails: .*zero"),
        ("threads * unroll", "threads.__class__.__mro__", "which fails: .*unsafe"),
        ("[1, 2, 4]", "[]", ":4: unroll has no values"),
        ("[1, 2, 4]", "4", ":4: unroll must be a list"),
        ("[1, 2, 4]", "['a; b']", ":4: 'a; b' is no single word"),
        ("  unroll:", "  stages:", ":4: stages is already a key"),
        ("  unroll:", "  settings:", ":4: settings has another meaning"),
        ("  unroll:", "  class:", ":4: 'class' cannot be a key"),
    ],
)
def test_a_mistake_is_refused_with_its_line(rendered, old, new, message):
    assert old in MANUAL
    with pytest.raises(InputError) as refusal:
        rendered(MANUAL.replace(old, new))
    assert re.search(message, str(refusal.value)), refusal.value
