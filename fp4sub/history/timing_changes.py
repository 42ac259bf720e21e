"""How the times of two submissions differ, where they may be compared at all."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from fp4sub.boards import Leaderboard
from fp4sub.history.results import Contests, Result, Time, label_of, standing

STANDARD_ERRORS = 2

Verdict = Literal["faster", "slower", "within noise", "noise unknown"]


class TimeChange(Struct, frozen=True):
    shape: str  # its label, or `geomean`
    old: float
    new: float
    verdict: Verdict

    @property
    def cells(self) -> tuple[str, str, str, str, str]:
        old, new = (f"{seconds * 1e6:.4g}" for seconds in (self.old, self.new))
        return self.shape, old, new, f"{self.new / self.old - 1:+.1%}", self.verdict


class Timings(Struct, frozen=True):
    setting: str
    changes: tuple[TimeChange, ...]


def timing_changes(
    olds: Sequence[Result], news: Sequence[Result], board: Leaderboard
) -> list[Timings]:
    """For each setting that both sides have, the latest time of each shape. Results come oldest
    first, and a failed one voids those before it."""
    before, after = standing(olds), standing(news)
    compared = (
        Timings(setting, _changes(before[setting], after[setting], board))
        for setting in after
        if setting in before
    )
    return [timings for timings in compared if timings.changes]


def _changes(olds: list[Result], news: list[Result], board: Leaderboard) -> tuple[TimeChange, ...]:
    before, after = ({t.shape: t for r in side for t in r.times} for side in (olds, news))
    changes = [
        _change(label_of(spec, board), before[spec].mean, time.mean, [before[spec]], [time])
        for spec, time in after.items()
        if spec in before
    ]
    contests = Contests(board)
    rivals = {contests.of(result): result for result in olds}
    for new in reversed(news):
        if old := rivals.get(contests.of(new)):
            seconds = old.geomean or 0, new.geomean or 0
            changes.append(_change("geomean", *seconds, old.times, new.times))
            break
    return tuple(changes)


def _change(name: str, old: float, new: float, *sides: Sequence[Time]) -> TimeChange:
    """`old` and `new` are each the geomean of a side, so relative errors carry over."""
    shares = [(time, time.mean * len(side)) for side in sides for time in side]
    error = math.hypot(*((time.error or 0) / share for time, share in shares))
    rounding = sum(time.rounding / share for time, share in shares)
    verdict: Verdict = "faster" if new < old else "slower"
    # The last term keeps a step of one printed digit inside, whatever the arithmetic rounds to.
    if abs(math.log(new / old)) <= (STANDARD_ERRORS * error + rounding) * (1 + 1e-3):
        verdict = "within noise"
    elif not all(sides) or any(time.error is None for time, _ in shares):
        verdict = "noise unknown"
    return TimeChange(name, old, new, verdict)
