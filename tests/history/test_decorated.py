"""Whatever happens to a result between the service and `record`, its meaning stays."""

import json
import re
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from fp4sub.boards import find_board
from fp4sub.errors import InputError
from fp4sub.history.reports import read_results
from tests.history.samples import HARNESS_LINES, REPORT, ROWS, SHAPES, summary

TARGET = find_board("gemm").target("B200")
RANKED = summary(("leaderboard", False, True, 1.2e-5))
PASSES = ROWS, REPORT, RANKED, "Geomean score (public) on NVIDIA: 0.000012 s"
FAILURES = (
    f"❌ {SHAPES[1]} failed testing:\n\nNaN",
    f"❌ {SHAPES[1]}",
    f"{SHAPES[1]}\n ⏱ \N{EN DASH}",
    "**NVIDIA on GitHub (secret) ✅ success**\n> ❌ Running tests failed (timeout)",
    "**NVIDIA on GitHub (secret) ❌ failure**",
    "> ❌ Leaderboard missing",
    "# Running failed",
    "❗ Could not find any benchmarks",
    "Submission 7 timed_out: no answer",
    "Application error: Submission 7 hacked: cached outputs",
    "  - test on NVIDIA: failed (score: -) [secret]",
    "check: fail",
    HARNESS_LINES,
    summary(("test", True, False, None)),
)


def each_line(form):
    return lambda text: "\n".join(map(form.format, text.split("\n")))


def swap(old, new):
    return lambda text: text.replace(old, new)


MARGINS = "> ", "- ", "  ", "2026-01-02T03:04:05.6789012Z ", "[03:04:05] ", "\ufeff"
COLOURS = "\x1b[1;31m", "\\x1b[31m", "\\033[31m", "^[[31m", "[31m", "\x1b]0;title\x07"
DECORATIONS = [
    *(each_line(margin + "{}") for margin in MARGINS),
    *(each_line(f"{colour}{{}}{colour}") for colour in COLOURS),
    each_line("│ {}  │"),
    each_line("| {} |"),
    swap("\n", "\r\n"),
    swap("\n", "\n\n"),
    swap("\n", " "),
    swap(" ", "\xa0"),
    swap(": ", ":\u200b "),
    swap("❌", ":x:"),
    swap("❌", "❌\ufe0f"),
    swap("⏱", ":stopwatch:"),
    swap("⏱", "\x1b[32m⏱\x1b[0m"),
    json.dumps,
    lambda text: json.dumps([text], ensure_ascii=False),
    lambda text: f"```\n{text}\n```",
]
# These may leave a text that can only be refused.
DAMAGE = [
    swap("❌", "✗"),
    swap("❌", ""),
    swap("\n", ""),
    swap(" ", "  "),
    each_line("runner-1 says {}"),
    each_line("# {}"),
    str.upper,
    lambda text: text.encode().decode("cp437"),
    lambda text: text.encode("ascii", "replace").decode(),
    lambda text: re.sub(r"(?<=\S{4}) ", "\n", text),
]


def read(text, decorations):
    for decorate in decorations:
        text = decorate(text)
    return read_results(text, "results", TARGET)


@settings(max_examples=600)
@given(
    st.permutations([0, 1]),
    st.sampled_from(PASSES),
    st.sampled_from(FAILURES),
    st.lists(st.sampled_from(DECORATIONS + DAMAGE), max_size=3),
)
def test_no_decoration_makes_a_failure_a_pass(order, passed, failed, decorations):
    text = "\n".join((passed, failed)[index] for index in order)
    with suppress(InputError):
        assert all(result.failures and not result.geomean for result in read(text, decorations))


@settings(max_examples=200)
@given(st.sampled_from([ROWS, REPORT]), st.lists(st.sampled_from(DECORATIONS), max_size=3))
def test_decorated_rows_give_the_same_times(text, decorations):
    assert read(text, decorations) == read(text, [])
