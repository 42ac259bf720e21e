"""Which configuration to try next on one shape, given the times so far."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, product, zip_longest
from statistics import fmean
from typing import NamedTuple, TypeVar

from msgspec import structs

from fp4sub.boards import Shape, Target
from fp4sub.kernels.kernel import Kernel, Value

FAILED = math.inf  # as a time
RECENTRING_GAIN = 0.005  # following every smaller one would walk among equals for ever
HANDICAP_POWER = 4  # a kernel that is 20% behind gets half as many tries

T = TypeVar("T")


class Plan(NamedTuple):
    target: Target
    shape: Shape
    seeds: tuple[Kernel, ...]  # the row in use, then a start for each of the board's other kernels


class Suspects:
    """Settings that have only ever failed on a board. A hang costs a hundred timings."""

    def __init__(self) -> None:
        self.fatal: set[Kernel] = set()  # hung or crashed, so not worth trying on another shape
        self._failed: set[tuple[str, str, Value]] = set()
        self._worked: set[tuple[str, str, Value]] = set()

    def record(self, config: Kernel, seconds: float) -> None:
        settings = ((config.name, *setting) for setting in config.settings.items())
        (self._failed if seconds == FAILED else self._worked).update(settings)

    def count(self, config: Kernel) -> int:
        suspects = self._failed - self._worked
        return sum(name == config.name and getattr(config, key) == v for name, key, v in suspects)


class Search:
    """Phase one tries tilings, and phase two single details, both around the best so far."""

    def __init__(self, plan: Plan, suspects: Suspects) -> None:
        self.target, self.shape, self.suspects = plan.target, plan.shape, suspects
        self.incumbent = plan.seeds[0]
        self.seconds: dict[Kernel, float] = {}
        self.claimed: set[Kernel] = set()  # timed, or on the way
        self._urgent = list(plan.seeds)
        self._centres = {seed.name: seed for seed in plan.seeds}  # each kernel's best
        self._tilings_around: dict[Kernel, list[Kernel]] = {}

    def record(self, config: Kernel, seconds: float) -> None:
        self.claimed.add(config)
        self.seconds[config] = seconds
        self.suspects.record(config, seconds)
        if seconds == FAILED:
            return
        centre = self._centres.setdefault(config.name, config)
        if centre not in self.seconds and centre not in self.suspects.fatal:
            return  # it is yet to be timed
        for other, time in self.seconds.items():
            if other.name == config.name and time < self._time(centre) * (1 - RECENTRING_GAIN):
                centre = self._centres[config.name] = other

    def resume(self, times: dict[Kernel, float], retimed: int) -> None:
        """Take earlier results. The incumbent and the best few must be built again."""
        for config, seconds in times.items():
            self.record(config, seconds)
        fresh = (seed for seed in self._urgent[1:] if seed not in times)
        self._urgent = [self.incumbent, *self.challengers()[:retimed], *fresh]

    def challengers(self) -> list[Kernel]:
        """Those that were faster than the incumbent, fastest first."""
        faster = (c for c, seconds in self.seconds.items() if seconds < self._time(self.incumbent))
        return sorted(faster, key=self._time)

    def claim(self, refining: bool) -> Kernel | None:
        """The most promising untried configuration. A phase that has none lends its turn."""
        config = self._urgent.pop(0) if self._urgent else self._choose(refining)
        if config is not None:
            self.claimed.add(config)
        return config

    def _choose(self, refining: bool) -> Kernel | None:
        phases = (self._details, self._tilings) if refining else (self._tilings, self._details)
        centres = sorted(self._centres.values(), key=self._tries_so_far)
        doubtful = []
        for config in chain.from_iterable(phase(c) for phase in phases for c in centres):
            if config not in self.claimed and config not in self.suspects.fatal:
                if not self.suspects.count(config):
                    return config
                doubtful.append(config)
        return min(doubtful, key=self.suspects.count, default=None)

    def _time(self, config: Kernel) -> float:
        return self.seconds.get(config, FAILED)

    def _tries_so_far(self, centre: Kernel) -> float:
        """Of its kernel, each counting for more the further that kernel is behind."""
        tries = sum(config.name == centre.name for config in self.claimed)
        best = min(self.seconds.values(), default=FAILED)
        behind = min(self._time(centre) / best, 4) if best < FAILED else 1.0
        return tries * behind**HANDICAP_POWER

    def _tilings(self, centre: Kernel) -> list[Kernel]:
        """By turns the nearest to `centre`, and the cheapest by the kernel's own estimate."""
        if centre not in self._tilings_around:
            tiling = centre.space(self.target, self.shape).tiling
            values = (dict.fromkeys([getattr(centre, key), *tiling[key]]) for key in tiling)
            changes = (dict(zip(tiling, chosen, strict=True)) for chosen in product(*values))
            legal = filter(None, (centre.adjusted(each, self.target) for each in changes))
            nearest = sorted(legal, key=lambda config: _distance(centre, config, list(tiling)))
            cheapest = sorted(nearest, key=lambda config: config.estimate(self.target, self.shape))
            self._tilings_around[centre] = list(dict.fromkeys(_by_turns([cheapest, nearest])))
        return self._tilings_around[centre]

    def _details(self, centre: Kernel) -> list[Kernel]:
        """Each key's first value, then each one's second, but whatever has helped before first."""
        details = centre.space(self.target, self.shape).details
        moves = _by_turns(
            [[(key, v) for v in details[key] if v != getattr(centre, key)] for key in details]
        )
        ordered = sorted(moves, key=lambda move: self._effect(centre, *move))
        return list(filter(None, (centre.adjusted(dict([move]), self.target) for move in ordered)))

    def _effect(self, centre: Kernel, key: str, value: Value) -> float:
        """What this change did to other configurations: below 0 a gain, and 0 if it is new."""
        pairs = (
            (self._time(structs.replace(config, **{key: value})), seconds)
            for config, seconds in self.seconds.items()
            if config.name == centre.name and getattr(config, key) == getattr(centre, key)
        )
        changes = [new / old - 1 for new, old in pairs if max(new, old) < FAILED]
        return fmean(changes) + RECENTRING_GAIN if changes else 0


def _distance(one: Kernel, other: Kernel, keys: Sequence[str]) -> float:
    """One for each key that differs, and one more each time that a number doubles."""
    pairs = ((getattr(one, key), getattr(other, key)) for key in keys)
    return sum(
        1 + (abs(math.log2(a / b)) if isinstance(a, int) and min(a, b) > 0 else 1)
        for a, b in pairs
        if a != b
    )


def _by_turns(lists: Sequence[Sequence[T]]) -> Iterator[T]:
    return (item for items in zip_longest(*lists) for item in items if item is not None)
