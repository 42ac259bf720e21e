"""From what the service printed, or what an author pasted into a docstring, to results."""

import ast
import codecs
import math
import re
import warnings

from fp4sub.boards import Destination
from fp4sub.errors import InputError
from fp4sub.history.reader import Reader, Run
from fp4sub.history.results import BENCHMARK, RANKED, TEST, UNLABELLED, Result, Time, geomean
from fp4sub.pasted import plain, unescaped

_SHOWN_CODE = re.compile(rb"^Code:[ \t\r]*\n-{60}[ \t\r]*\n", re.MULTILINE)
_LEADERBOARD = re.compile(r'^Leaderboard: +(\S+)|"leaderboard": *"([\w.-]+)"', re.MULTILINE)
_PASTED_RESULT = re.compile("⏱|❌|:stopwatch:|:x:".encode())


def split_shown(content: bytes) -> tuple[str, bytes]:
    """The header and the source in the output of `popcorn submissions show`, if it is that."""
    divider = _SHOWN_CODE.search(content)
    start = content.removeprefix(codecs.BOM_UTF8).lstrip()
    if not divider or not start.startswith(b"Submission #"):
        return "", content
    header = content[: divider.start()].decode("utf-8-sig", "replace")
    return header, re.sub(rb"\r?\n\Z", b"", content[divider.end() :])  # the tool adds a newline


def named_leaderboard(text: str) -> str | None:
    found = _LEADERBOARD.search(plain(unescaped(text)))
    return found[1] or found[2] if found else None


def docstrings(content: bytes) -> str:
    """Those of a submission that has results in them, each on its own line numbers."""
    if not _PASTED_RESULT.search(content):
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(content).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""
    lines: list[str] = []
    for statement in statements:
        match statement:
            case ast.Expr(ast.Constant(str(text))):
                lines += [""] * (statement.lineno - 1 - len(lines)) + text.split("\n")
    return "\n".join(lines)


def read_results(
    text: str, source: str, target: Destination, mode: str | None = None, is_docstring: bool = False
) -> list[Result]:
    """One result for each mode in `text`. `mode` is that of rows which do not state theirs."""
    named = named_leaderboard(text)
    if named and named.lower() not in map(str.lower, target.board.leaderboards.values()):
        raise InputError(f"{source}: this is from {named}, and the file is for {target}.")
    reader = Reader(plain(unescaped(text)), source, target.board, is_docstring)
    reader.read()
    runs, scores = reader.runs, reader.scores
    failures = tuple(dict.fromkeys(reader.failures))
    gpu = runs[0].runner if runs else target.runner

    times = {(name, gpu): tuple(rows.values()) for name, rows in reader.times.items()}
    if (bare := times.pop((UNLABELLED, gpu), None)) is not None:
        label = mode or _infer_mode(bare, runs, scores.get(gpu))
        times[UNLABELLED if (label, gpu) in times else label, gpu] = bare
    # A run that gave no rows is a result too.
    for run in runs:
        if run.kind == RANKED:
            times.setdefault((RANKED, run.runner), ())
    if not times:
        if any(run.kind == BENCHMARK for run in runs):
            times[BENCHMARK, gpu] = ()
        elif runs or reader.tested:
            times[TEST, gpu] = ()
        elif failures:
            times[mode or UNLABELLED, gpu] = ()
    return [
        Result(
            mode=name,
            gpu=runner,
            times=rows,
            score=scores.get(runner) if name == RANKED and not failures else None,
            failures=failures,
        )
        for (name, runner), rows in times.items()
    ]


def _infer_mode(times: tuple[Time, ...], runs: list[Run], score: float | None) -> str:
    modes = {run.kind for run in runs} - {TEST}
    if modes == {BENCHMARK}:
        return BENCHMARK
    # A ranked submission has a benchmark run too, so rows are ranked only if they give its score.
    if score and times and math.isclose(geomean([t.mean for t in times]), score, rel_tol=0.005):
        return RANKED
    return UNLABELLED
