"""One search from start to finish, with its progress on stderr."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fp4sub.harness.limits import require_gpu
from fp4sub.sources import Sources
from fp4sub.tuning import runner
from fp4sub.tuning.candidates import Candidates
from fp4sub.tuning.log import Final, Log, Trial, settings_of, spelt
from fp4sub.tuning.search import Plan
from fp4sub.tuning.tuner import Tuner

SECONDS_PER_SHAPE = 30  # the default budget
MAX_FAILURES_SHOWN = 12
LINE_SECONDS = 10  # between lines of progress, where stderr is no terminal


def tune(plans: Sequence[Plan], sources: Sources, log: Path, budget: float | None) -> list[Final]:
    """All of `plans` are for one GPU."""
    gpu = plans[0].target.gpu
    require_gpu(gpu)
    budget = budget or SECONDS_PER_SHAPE * sum(len(plan.shapes) for plan in plans)
    display = _Display(plans, budget, log)
    with (
        tempfile.TemporaryDirectory(prefix="fp4sub-", ignore_cleanup_errors=True) as scratch,
        runner.Runner(gpu, Path(scratch), runner.WORKER) as opened,
    ):
        candidates = Candidates(sources, Path(scratch))
        try:
            return Tuner(plans, candidates, opened, Log(log), display.show).run(budget)
        finally:
            display.clear()


def describe(final: Final) -> str:
    """One line on how a row came out."""
    old, new = final.incumbent, final.winner
    count = f"{final.tried} tried"
    if final.failed:
        count += f", {final.failed} failed"
    if new.seconds is None:
        outcome = "nothing worked" if final.failed else "the budget left no time for it"
    elif new is old:
        outcome = f"{new.seconds * 1e6:.2f} µs; nothing is faster beyond the noise"
    else:
        before = f"{old.seconds * 1e6:.2f}" if old.seconds else "failed"
        outcome = f"{before} → {new.seconds * 1e6:.2f} µs with {spelt(new.settings, old.settings)}"
    return f"{subject(final)}: {outcome} ({count})"


def subject(final: Final) -> str:
    board = final.target.board
    if final.row is None:
        return f"{board.name} {board.label(board.shape(final.shapes[0]))}"
    return f"{board.name} {final.row or 'any other shape'}"


class _Display:
    def __init__(self, plans: Sequence[Plan], budget: float, log: Path) -> None:
        self._rows = {
            (target.board.name, target.board.spec(shape)): settings_of(seeds[0])
            for target, shapes, seeds, _ in plans
            for shape in shapes
        }
        self._budget, self._log = budget, log
        self._live = sys.stderr.isatty()
        self._due = 0.0
        self._failures = 0

    def show(self, seconds: float, tried: int, failure: Trial | None) -> None:
        if failure:
            self._failures += 1
            if self._failures <= MAX_FAILURES_SHOWN:
                self._say(self._explain(failure))
            elif self._failures == MAX_FAILURES_SHOWN + 1:
                self._say(f"Further failures are only in {self._log}.")
        if seconds >= self._due:
            self._due = seconds + (0.2 if self._live else LINE_SECONDS)
            line = f"Tuning: {tried} tried in {seconds:.0f} of {self._budget:g} s"
            self._say(line, end="" if self._live else "\n")

    def clear(self) -> None:
        self._say("", end="")

    def _explain(self, trial: Trial) -> str:
        board = trial.target.board
        changes = spelt(trial.settings, self._rows[trial.board, trial.shape]) or "the row in use"
        label = board.label(board.shape(trial.shape))
        return f"{board.name} {label}: {changes} {trial.outcome}: {trial.reason}"

    def _say(self, text: str, end: str = "\n") -> None:
        erase_line = "\r\x1b[K" if self._live else ""
        print(erase_line + text, end=end, file=sys.stderr, flush=True)
