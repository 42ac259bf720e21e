"""What a run of a submission came to, and which runs may be compared."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Annotated

from msgspec import Meta, Struct

from fp4sub.boards import Leaderboard
from fp4sub.errors import InputError

TEST, BENCHMARK, RANKED = "test", "benchmark", "ranked"
UNLABELLED = "unlabelled"  # rows that do not say whether they are benchmark or ranked times
LOCAL = "local"  # from `fp4sub bench`

Seconds = Annotated[float, Meta(gt=0)]


class Time(Struct, frozen=True, omit_defaults=True):
    """Seconds per call on one shape."""

    shape: str  # as `Board.spec` writes it
    mean: Seconds
    error: float | None = None  # of the mean
    rounding: float = 0  # half of the last digit in which the mean was printed
    best: float | None = None
    worst: float | None = None


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    mode: str
    gpu: str
    method: str = ""
    times: tuple[Time, ...] = ()
    score: Seconds | None = None  # the service's own geomean
    failures: tuple[str, ...] = ()

    @property
    def geomean(self) -> float | None:
        """None for a run that failed, whatever times it has."""
        if self.failures or not (self.score or self.times):
            return None
        return self.score or geomean([time.mean for time in self.times])

    @property
    def setting(self) -> str:
        """Times are comparable only within one setting."""
        return f"{self.mode} on {self.gpu}" + (f" ({self.method})" if self.method else "")


def geomean(values: Sequence[float]) -> float:
    return math.exp(math.fsum(map(math.log, values)) / len(values))


def label_of(spec: str, board: Leaderboard) -> str:
    """A shape's short name, or its own text if the board has no such shape."""
    try:
        return board.label(board.shape(spec))
    except InputError:
        return spec


def standing(results: Iterable[Result]) -> dict[str, list[Result]]:
    """One file's timed results by setting, oldest first. A failure voids those before it."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.failures:
            found.pop(result.setting, None)
        elif result.geomean:
            found.setdefault(result.setting, []).append(result)
    return found


class Contests:
    """Sorts one board's results into contests, within which alone geomeans are comparable."""

    def __init__(self, board: Leaderboard, results: Iterable[Result] = ()) -> None:
        """If the board's ranked shapes are not known, all that `results` have timed stand in."""
        timed = (time.shape for result in results for time in result.times)
        self.shapes_in_order = list(
            dict.fromkeys(map(board.spec, board.ranked) if board.ranked else timed)
        )
        self.kind = "ranked" if board.ranked else "recorded"
        self.ranked = frozenset(self.shapes_in_order)

    def shapes(self, result: Result) -> frozenset[str]:
        return self.ranked if result.score else frozenset(time.shape for time in result.times)

    def of(self, result: Result) -> Hashable:
        return result.setting, self.shapes(result)

    def missing(self, result: Result) -> list[str]:
        """The ranked shapes that its geomean leaves out."""
        return sorted(self.ranked - self.shapes(result)) if result.geomean else []

    def best(self, files: Mapping[str, Iterable[Result]]) -> set[tuple[str, Result]]:
        """The winners of each contest that has every ranked shape, with their files' names."""
        entrants: dict[Hashable, list[tuple[str, Result]]] = {}
        for name, results in files.items():
            for result in chain.from_iterable(standing(results).values()):
                if not self.missing(result):
                    entrants.setdefault(self.of(result), []).append((name, result))
        winners: set[tuple[str, Result]] = set()
        for rivals in entrants.values():
            lowest = min(result.geomean or math.inf for _, result in rivals)
            winners.update(rival for rival in rivals if rival[1].geomean == lowest)
        return winners
