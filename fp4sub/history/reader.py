"""Gather the times, runs and failures in a text, phrase by phrase."""

import json
import math
import re
from collections import defaultdict
from decimal import Decimal

import msgspec
from msgspec import Struct, structs

from fp4sub.boards import Leaderboard
from fp4sub.errors import InputError
from fp4sub.history.harness_lines import HarnessLines
from fp4sub.history.results import BENCHMARK, RANKED, UNLABELLED, Time, label_of
from fp4sub.history.tokens import MESSAGE_END, SERVICE_FAILURE, seconds, tokens

MAX_MESSAGE_CHARACTERS = 200
STILL_RUNNING = "the submission is still running. Record it when it is done."

_MODES = {"Benchmarks": BENCHMARK, "Ranked Benchmark": RANKED}
_IGNORED_IN_OUTPUT = {"mean", "extremes", "shape", "score", "tick", "pending", "refusal"}
_SHAPES = "shape", "passed_shape", "failed_shape"  # the groups that may hold one

Token = re.Match[str]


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


class _Summary(Struct):
    runs: list[Run]
    done: bool = True


class Reader:
    """Has a method `_on_<name>` for each phrase of `tokens` that means something.

    In a docstring and in a program's output, other words are free. Anywhere else, a sign of a time
    or a failure that fits no phrase is a doubt, and a text with a doubt cannot pass.
    """

    def __init__(self, text: str, source: str, board: Leaderboard, is_docstring: bool) -> None:
        self.times: dict[str, dict[str, Time]] = defaultdict(dict)  # by mode, then by shape
        self.runs: list[Run] = []
        self.scores: dict[str, float] = {}  # the public ones, by runner
        self.failures: list[str] = []
        self.tested = False

        self._text, self._source, self._board = text, source, board
        self._is_docstring, self._in_output, self._in_secret_run = is_docstring, False, False
        self._mode = UNLABELLED
        self._position = 0
        self._shape: Token | None = None  # that waits for its time
        self._row: Time | None = None  # that waits for its extremes
        self._harness = HarnessLines()
        self._summary_end = 0
        self._job_failure = ""  # without its cause, which usually follows
        self._doubt: tuple[int, str] | None = None
        self._why_empty: tuple[int, str] | None = None

    def read(self) -> None:
        try:
            for token in tokens(self._text, has_only_sizes=bool(self._board.dimensions)):
                name = str(token.lastgroup)
                if name != "harmless" and not (self._in_output and name in _IGNORED_IN_OUTPUT):
                    self._position = token.start()
                    getattr(self, f"_on_{name}")(token)
            self._finish()
        except InputError as error:
            line = self._text.count("\n", 0, self._position) + 1
            raise InputError(f"{self._source}:{line}: {error}") from error

    def _finish(self) -> None:
        self._expect_time(None)
        self._mode = UNLABELLED
        for case in self._harness.cases:
            self._position = case.position
            self.tested |= case.series == "test"
            if "mean" in case.fields:
                self._add_time(case.time())
            elif not case.finished:
                self._suspect(f"{case.series} {case.index} has no result. Paste all of its lines.")
        self.failures[:0] = self._harness.failures(self._board)
        if self._job_failure and not self.failures:
            self.failures.append(self._job_failure)

        is_empty = not (self.times or self.runs or self.tested)
        problem = self._why_empty if is_empty and self._why_empty else self._doubt
        if problem and not self.failures:
            self._position, message = problem
            raise InputError(message)

    # Rows

    def _on_shape(self, token: Token) -> None:
        self._expect_time(token)

    def _on_mean(self, token: Token) -> None:
        shape, self._shape = self._shape, None
        spec = "".join(filter(None, shape.group(*_SHAPES))) if shape else ""
        if token["no_time"]:
            self.times.setdefault(self._mode, {})
            self._fail(f"{label_of(spec, self._board) or 'a shape'} has no time")
            return
        if not token["time"]:
            raise InputError("cannot read this time. It should look like '⏱ 89.3 ± 0.09 µs'.")
        between = self._text[shape.end() : token.start()].strip() if shape else ""
        if not spec or ";" in between or len(between.splitlines()) > 2:
            raise InputError("this time has no whole shape before it. Paste the rows as printed.")
        mean, error, unit = token.group("time", "error", "unit")
        rounding = seconds(f"0.5e{Decimal(mean).as_tuple().exponent}", unit)  # of the last digit
        time = Time(spec, seconds(mean, unit), seconds(error, unit) if error else None, rounding)
        self._row = self._add_time(time)

    def _on_extremes(self, token: Token) -> None:
        row, self._row = self._row, None
        if row is None:
            self._expect_time(None)
            self._on_stray(token)
            return
        best, worst = (seconds(token[key], token[f"{key}_unit"]) for key in ("best", "worst"))
        self.times[self._mode][row.shape] = structs.replace(row, best=best, worst=worst)

    def _expect_time(self, shape: Token | None) -> None:
        """From here on, a time is that of `shape`."""
        waiting, self._shape, self._row = self._shape, shape, None
        keys = "|".join(self._board.dimensions)
        if waiting and re.search(rf"\b({keys}):" if keys else ";", waiting["shape"] or ""):
            message = "this shape has no ⏱, ✅ or ❌. Paste the results as printed, in UTF-8."
            self._suspect(message, waiting.start())

    def _add_time(self, time: Time) -> Time:
        time = structs.replace(time, shape=self._board.spec(self._board.shape(time.shape[:1000])))
        if not 0 < time.mean < math.inf:
            raise InputError("a time must be more than zero.")
        earlier = self.times[self._mode].setdefault(time.shape, time)
        if (earlier.mean, earlier.error) != (time.mean, time.error):
            raise InputError(
                f"{label_of(time.shape, self._board)} already has another time. Record one run at "
                "a time, or head them with `## Benchmarks:` and `## Ranked Benchmark:`."
            )
        return earlier

    # Verdicts

    def _on_tick(self, token: Token) -> None:
        self._expect_time(token)
        self.tested |= bool(token["passed_shape"]) or not self._is_docstring

    def _on_cross(self, token: Token) -> None:
        self._expect_time(token)
        words = self._words_after(token)
        if not token["failed_shape"]:
            if not self._in_notes or SERVICE_FAILURE.match(words):
                self._fail(words or "failed")
            return
        if token["was_timed"]:
            self.times.setdefault(self._mode, {})  # a run in this mode, even if no shape has a time
        else:
            self.tested = True
        name = label_of(token["failed_shape"], self._board)
        self._fail(f"{name}: {words}" if words else name)

    def _on_crash(self, token: Token) -> None:
        self._fail(token["stage"] or self._words_after(token))

    def _on_job(self, token: Token) -> None:
        ending = {"timed_out": "timed out", "hacked": "was flagged as a hack"}
        self._job_failure = f"the submission {ending.get(token['ending'], 'failed')}"
        if token["why"]:
            self.failures.append(f"{self._job_failure}: {self._words_after(token)}")

    def _on_check(self, token: Token) -> None:
        if token["verdict"] == "fail":
            self._fail("the harness's check failed")
        elif token["verdict"] != "pass":
            self._suspect(f"check must be pass or fail, not {token['verdict']!r}.")

    def _on_harness(self, token: Token) -> None:
        series, key, value = token.group("series", "key", "value")
        if self._in_output and value != "fail":
            return
        if key is None:
            self._harness.announce(series, value)
        else:
            value = self._words_after(token) if key == "error" else value
            self._harness.add(series, int(token["index"]), key, value, token.start())

    def _fail(self, message: str) -> None:
        self.failures.append(f"in the secret run, {message}" if self._in_secret_run else message)

    # Runs

    def _on_score(self, token: Token) -> None:
        is_secret = token["scope"] == "secret"
        self._add_run(Run(RANKED, token["scored_on"], True, is_secret, float(token["geomean"])))

    def _on_run(self, token: Token) -> None:
        passed, is_secret = token["outcome"] == "passed", bool(token["secret_run"])
        score = float(token["seconds"]) if token["seconds"] else None
        self._add_run(Run(token["mode"], token["runner"], passed, is_secret, score))

    def _on_summary(self, token: Token) -> None:
        if token.start() < self._summary_end:
            return
        if self._summary_end:
            raise InputError("this holds several submissions. Record one at a time.")
        self._position = max(self._text.rfind("{", 0, token.start()), 0)
        try:
            document, end = json.JSONDecoder(strict=False).raw_decode(self._text, self._position)
            summary = msgspec.convert(document, _Summary, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"cannot read this JSON ({error}). Paste all of it.") from error
        self._summary_end = end
        if not summary.done:
            raise InputError(STILL_RUNNING)
        for run in summary.runs:
            self._add_run(run)

    def _add_run(self, run: Run) -> None:
        self.runs.append(run)
        if not run.passed:
            scope = "secret" if run.secret else "public"
            self.failures.append(f"the {scope} {run.kind} run failed")
        elif run.kind == RANKED and not run.secret and run.score is not None:
            if not 0 < run.score < math.inf:
                raise InputError("a score must be more than zero.")
            if not math.isclose(self.scores.setdefault(run.runner, run.score), run.score):
                raise InputError(f"{run.runner} already has another score. Record one at a time.")

    def _on_progress(self, token: Token) -> None:
        self._why_empty = token.start(), STILL_RUNNING

    def _on_pending(self, token: Token) -> None:
        self._suspect(STILL_RUNNING)

    def _on_refusal(self, token: Token) -> None:
        """A rate limit says nothing about the file, so a later try may still pass."""
        cause = self._words_after(token).removesuffix(".")
        message = f"the service refused this, so there is no result: {cause}. Submit it again."
        self._why_empty = token.start(), message
        if token["status"] != "429" and not cause.startswith("Rate limit"):
            self._suspect(message)

    # Sections

    def _on_heading(self, token: Token) -> None:
        self._expect_time(None)
        self._mode = _MODES.get(token["section"], UNLABELLED)
        self._in_output = token["output"] is not None
        if token["title"]:
            self._in_secret_run = bool(token["secret_title"])

    _on_title = _on_output = _on_heading

    def _on_fence(self, token: Token) -> None:
        self._in_output = False

    # The rest

    def _on_stray(self, token: Token) -> None:
        if not self._doubt:
            self._suspect(
                f"{token[0]!r} may tell of a time or a failure, in a form that the service does "
                "not print. Paste the results as printed, or remove the line if it is neither."
            )

    @property
    def _in_notes(self) -> bool:
        return self._is_docstring or self._in_output

    def _suspect(self, message: str, position: int | None = None) -> None:
        if not (self._doubt or self._in_notes):
            self._doubt = self._position if position is None else position, message

    def _words_after(self, token: Token) -> str:
        following = self._text[token.end() : token.end() + MAX_MESSAGE_CHARACTERS].lstrip()
        return MESSAGE_END.split(following, maxsplit=1)[0].strip().removesuffix('"')
