"""What a run of a submission came to, and which runs may be compared."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta, Struct

from fp4sub.boards import Board
from fp4sub.errors import InputError

if TYPE_CHECKING:
    from fp4sub.harness.jobs import Machine, Measurement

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


def label_of(spec: str, board: Board) -> str:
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


def measured(gpu: "Machine", measurements: Sequence["Measurement"], board: Board) -> Result:
    """What `fp4sub bench` found."""
    timings = {m.shape: m.timing for m in measurements if m.timing}
    # After its comma a method gives the size of the flush, which adapts to the host's speed.
    methods = dict.fromkeys(timing.method.partition(",")[0] for timing in timings.values())
    return Result(
        mode=LOCAL,
        gpu=gpu.name,
        method="; ".join(methods),
        times=tuple(Time(spec, t.mean, t.error, 0, t.best, t.worst) for spec, t in timings.items()),
        failures=tuple(
            f"{label_of(m.shape, board)}: {m.failure}" for m in measurements if m.failure
        ),
    )


class Contest(NamedTuple):
    """Geomeans are comparable only within one contest."""

    setting: str
    shapes: frozenset[str]


class Contests:
    """Sorts one board's results into contests."""

    def __init__(self, board: Board) -> None:
        self.ranked = frozenset(map(board.spec, board.ranked))

    def of(self, result: Result) -> Contest:
        shapes = self.ranked if result.score else frozenset(time.shape for time in result.times)
        return Contest(result.setting, shapes)

    def missing(self, result: Result) -> list[str]:
        """The ranked shapes that its geomean leaves out."""
        return sorted(self.ranked - self.of(result).shapes) if result.geomean else []

    def best(self, files: Mapping[str, Iterable[Result]]) -> set[tuple[str, Result]]:
        """The winners of each contest that has every ranked shape, with their files' names."""
        entrants: dict[Contest, list[tuple[str, Result]]] = {}
        for name, results in files.items():
            for result in chain.from_iterable(standing(results).values()):
                if not self.missing(result):
                    entrants.setdefault(self.of(result), []).append((name, result))
        winners: set[tuple[str, Result]] = set()
        for rivals in entrants.values():
            lowest = min(result.geomean or math.inf for _, result in rivals)
            winners.update(rival for rival in rivals if rival[1].geomean == lowest)
        return winners
