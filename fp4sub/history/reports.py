"""Read results in every form in which the service and its upload tool print them."""

import ast
import codecs
import json
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

import msgspec
from msgspec import Struct

from fp4sub.boards import Board, Target
from fp4sub.errors import InputError
from fp4sub.history.results import BENCHMARK, RANKED, TEST, UNLABELLED, Result, Time, geomean

UNITS = {"ns": -9, "µs": -6, "\N{GREEK SMALL LETTER MU}s": -6, "us": -6, "ms": -3, "s": 0}
MAX_MESSAGE_CHARACTERS = 200

_NUMBER = r"\d{1,18}(?:\.\d{1,20})?(?:[eE][-+]?\d{1,2})?"
_UNIT = "|".join(UNITS)
_MEAN = re.compile(rf"⏱\s*({_NUMBER})\s*(?:(?:±|\+/?-)\s*({_NUMBER})\s*)?({_UNIT})\b")
_RANGE = re.compile(rf"⚡\s*({_NUMBER})\s*({_UNIT})\s*🐌\s*({_NUMBER})\s*({_UNIT})\b")
_HEADING = re.compile(r"(?:#+ *)?(Ranked Benchmark|Benchmarks|Program std(?:out|err)):?|## .*")
_CRASH = re.compile(r"(?:# |❗ )(\w+ failed|Could not find.*|Failure)")
# Authors tick and cross off their ideas. The service puts a shape after a cross, or what failed.
_OWN_NOTE = re.compile(r"[✅❌](?!\W*(?:[mnklg]: *[\[\d]|\w[\w ]* failed(?: \(.*|\W*)$))")
_HARNESS = re.compile(r"(benchmark|test)(?:\.(\d{1,6})\.(\w+)|-count): *(.*)")
_SCORE = re.compile(rf"Geomean score(?: \((public|secret)\))? on (\S+): ({_NUMBER}) s")
_SHOWN_RUN = re.compile(
    rf"- (\w+) on (\S+): (passed|failed) \(score: ({_NUMBER})?[^)]*\)( \[secret)?"
)
_SHOWN_CODE = re.compile(rb"^Code:[ \t\r]*\n-{60}[ \t\r]*\n", re.MULTILINE)
_SHOWN_LEADERBOARD = re.compile(
    r"^Leaderboard: +(\S+)|\"leaderboard\": *\"([\w-]+)\"", re.MULTILINE
)


class Run(Struct, frozen=True):
    mode: str
    runner: str
    passed: bool
    secret: bool = False
    score: float | None = None

    @property
    def kind(self) -> str:
        """Its mode, as results name it."""
        return RANKED if self.mode == "leaderboard" else self.mode

    @property
    def failure(self) -> str:
        return f"the {'secret' if self.secret else 'public'} {self.kind} run failed"


class _Summary(Struct):
    runs: list[Run]
    done: bool = True


def split_shown(content: bytes) -> tuple[str, bytes]:
    """The header and the source in the output of `popcorn submissions show`, if it is that."""
    divider = _SHOWN_CODE.search(content)
    start = content.removeprefix(codecs.BOM_UTF8).lstrip()
    if not divider or not start.startswith(b"Submission #"):
        return "", content
    header = content[: divider.start()].decode("utf-8-sig", "replace")
    return header, re.sub(rb"\r?\n\Z", b"", content[divider.end() :])  # the tool adds a newline


def named_leaderboard(text: str) -> str | None:
    found = _SHOWN_LEADERBOARD.search(text)
    return found[1] or found[2] if found else None


def pasted_text(content: bytes) -> str:
    """A submission's docstrings, where people keep their rows, each on its own line numbers."""
    if "⏱".encode() not in content and "❌".encode() not in content:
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
    rows = ("" if _OWN_NOTE.match(line.strip()) else line for line in lines)
    return "\n".join(rows).encode(errors="replace").decode()


def read_results(text: str, source: str, target: Target, mode: str | None = None) -> list[Result]:
    """One result for each mode in `text`. `mode` is that of rows which do not state theirs."""
    named = named_leaderboard(text)
    if named and named.lower() not in target.board.leaderboards.values():
        raise InputError(f"{source}: this is from {named}, and the file is for {target}.")
    reader = _Reader(source, target.board)
    reader.read(text.replace("\N{VARIATION SELECTOR-16}", ""))
    runs = reader.runs
    failures = (*dict.fromkeys(reader.failures), *(run.failure for run in runs if not run.passed))
    scores = {
        run.runner: run.score
        for run in runs
        if run.kind == RANKED and not run.secret and 0 < (run.score or 0) < math.inf
    }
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


class _Reader:
    def __init__(self, source: str, board: Board) -> None:
        self.source, self.board = source, board
        self.times: dict[str, dict[str, Time]] = defaultdict(dict)  # by mode, then by shape
        self.runs: list[Run] = []
        self.failures: list[str] = []
        self.tested = False
        self._mode = UNLABELLED
        self._line = 0

    def read(self, text: str) -> None:
        lines = [line.strip("` \t\r\xa0") for line in text.split("\n")]
        harness: dict[tuple[str, str], dict[str, str]] = {}
        ignoring, above = False, ""
        for index, line in enumerate(lines):
            self._line = index + 1
            if heading := _HEADING.fullmatch(line):
                modes = {"Benchmarks": BENCHMARK, "Ranked Benchmark": RANKED}
                self._mode = modes.get(heading[1], UNLABELLED)
                ignoring = (heading[1] or "").startswith("Program")
            elif ignoring:
                pass  # the submission's own prints
            elif "⏱" in line:
                shape = line.partition("⏱")[0].strip() or above
                self._row(shape, " ".join(lines[index : index + 2]))
            elif line.startswith("❌"):
                self._failure(line[1:].strip(), lines[index + 1 : index + 3])
            elif field := _HARNESS.fullmatch(line):
                kind, number, key, value = field.groups()
                entry = harness.setdefault((kind, number or "all"), {"line": str(self._line)})
                entry[key or "count"] = value
            else:
                self._verdict(line)
            above = line or above
        self._harness(harness)
        self._summary(text)

    def _refuse(self, message: str) -> InputError:
        return InputError(f"{self.source}:{self._line}: {message}")

    def _spec(self, text: str) -> str:
        try:
            return self.board.spec(self.board.shape(text[:1000]))
        except InputError as error:
            raise self._refuse(str(error)) from error

    def _add(self, time: Time) -> None:
        if not 0 < time.mean < math.inf:
            raise self._refuse("a time must be more than zero.")
        if self.times[self._mode].setdefault(time.shape, time) != time:
            raise self._refuse(
                f"{self._label(time.shape)} already has another time. Record one run at a time, or "
                "head them with `## Benchmarks:` and `## Ranked Benchmark:`."
            )

    def _label(self, spec: str) -> str:
        return self.board.label(self.board.shape(spec))

    def _row(self, shape: str, text: str) -> None:
        mean = _MEAN.match(text, text.index("⏱"))
        if not mean:
            raise self._refuse("cannot read this time. It should look like '⏱ 89.3 ± 0.09 µs'.")
        value, error, unit = mean.groups()
        last_digit = f"0.5e{Decimal(value).as_tuple().exponent}"
        span = _RANGE.search(text)
        self._add(
            Time(
                self._spec(shape),
                _seconds(value, unit),
                _seconds(error, unit) if error else None,
                _seconds(last_digit, unit),
                _seconds(span[1], span[2]) if span else None,
                _seconds(span[3], span[4]) if span else None,
            )
        )

    def _failure(self, text: str, below: list[str]) -> None:
        shape = text.removesuffix("failed testing:")
        if shape != text:
            self.times.setdefault(self._mode, {})  # a run in this mode, even if no shape has a time
        if re.match(r"\w+: *[\[\d]", shape):
            self.tested |= shape == text
            quoted = [line.lstrip("> ") for line in below if shape != text or line.startswith(">")]
            text = ": ".join([self._label(self._spec(shape)), *[q for q in quoted if q][:1]])
        self.failures.append(text[:MAX_MESSAGE_CHARACTERS])

    def _verdict(self, line: str) -> None:
        if line.startswith("✅"):
            self.tested = True
        elif crash := _CRASH.fullmatch(line):
            self.failures.append(crash[1])
        elif re.fullmatch(r"check: *fail", line):
            self.failures.append("the harness's check failed")
        elif re.fullmatch(r"Status: +pending", line):
            raise self._unfinished()
        elif score := _SCORE.fullmatch(line):
            self.runs.append(Run(RANKED, score[2], True, score[1] == "secret", float(score[3])))
        elif shown := _SHOWN_RUN.match(line):
            mode, runner, status, seconds, secret = shown.groups()
            self.runs.append(
                Run(mode, runner, status == "passed", bool(secret), float(seconds or 0))
            )

    def _harness(self, entries: dict[tuple[str, str], dict[str, str]]) -> None:
        self._mode = UNLABELLED
        reported = {"benchmark": 0, TEST: 0}
        failures = []
        for (kind, number), fields in entries.items():
            self._line = int(fields["line"])
            self.tested |= kind == TEST
            if number == "all" or not fields.keys() & {"status", "mean"}:
                continue
            reported[kind] += 1
            spec = self._spec(fields.get("spec", ""))
            if fields.get("status") == "fail":
                failure = f"{self._label(spec)}: {fields.get('error', 'failed')}"
                failures.append(failure[:MAX_MESSAGE_CHARACTERS])
            elif "mean" in fields:
                mean, error, best, worst = self._nanoseconds(fields)
                self._add(Time(spec, mean or 0, error, 0, best, worst))
        for kind, count in reported.items():
            expected = entries.get((kind, "all"), {}).get("count", "")
            if expected.isdecimal() and count < float(expected) and not failures:
                failures.append(f"only {count} of {expected} {kind}s have a result")
        self.failures[:0] = failures

    def _nanoseconds(self, fields: dict[str, str]) -> Iterator[float | None]:
        for key in "mean", "err", "best", "worst":
            if key in fields and not re.fullmatch(_NUMBER, fields[key]):
                raise self._refuse(f"{key} must be in nanoseconds, not {fields[key]!r}.")
            yield _seconds(fields[key], "ns") if key in fields else None

    def _summary(self, text: str) -> None:
        key = re.search(r'"(submission_id|runs)"\s*:', text)
        if not key:
            return
        start = max(text.rfind("{", 0, key.start()), 0)
        self._line = text.count("\n", 0, start) + 1
        try:
            document, end = json.JSONDecoder().raw_decode(text, start)
            summary = msgspec.convert(document, _Summary, strict=False)
        except (ValueError, RecursionError) as error:
            raise self._refuse(f"cannot read this JSON ({error}). Paste all of it.") from error
        if '"runs"' in text[end:]:
            raise self._refuse("this holds several submissions. Record one at a time.")
        if not summary.done:
            raise self._unfinished()
        self.runs = summary.runs or self.runs

    def _unfinished(self) -> InputError:
        return self._refuse("the submission is still running. Record it when it is done.")


def _seconds(number: str, unit: str) -> float:
    return float(Decimal(number).scaleb(UNITS[unit]))
