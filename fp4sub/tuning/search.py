"""Which configuration to try next for one row, given the times so far."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product, zip_longest
from statistics import fmean, geometric_mean
from typing import NamedTuple, TypeVar

from fp4sub.boards import Shape, Target
from fp4sub.kernels.kernel import Kernel, Value
from fp4sub.tuning.log import MAX_SLOWDOWN

FAILED = math.inf  # as a time
RECENTRING_GAIN = 0.005  # following every smaller one would walk among equals for ever
HANDICAP_POWER = 4  # a kernel that is 20% behind gets half as many tries
CAPACITIES = {"max_groups"}  # what they must hold in a range, no sample of it shows

T = TypeVar("T")


class Plan(NamedTuple):
    target: Target
    shapes: tuple[Shape, ...]
    seeds: tuple[Kernel, ...]  # the row in use, then a start for each of the board's other kernels
    row: str | None = None  # its condition, to tune it in place; None for a row of the shape's own


class Suspects:
    """Settings that have only ever failed on a board. A hang costs a hundred timings."""

    def __init__(self) -> None:
        self.fatal: set[Kernel] = set()  # at fault on one shape, so not to be trusted on another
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
        self.plan, self.suspects = plan, suspects
        self.target, self.shapes, self.incumbent = plan.target, plan.shapes, plan.seeds[0]
        self.seconds: dict[Kernel, float] = {}  # of those that need no more timing
        self.claimed: set[Kernel] = set()  # timed, or on the way
        self._times: dict[Kernel, dict[Shape, float]] = defaultdict(dict)
        self._tallest = max(plan.shapes, key=lambda shape: shape.extents["m"])
        self._urgent = list(plan.seeds)
        self._centres = {seed.name: seed for seed in plan.seeds}  # each kernel's best
        self._tilings_around: dict[Kernel, list[Kernel]] = {}

    def admits(self, config: Kernel) -> bool:
        """A row that is tuned in place must still serve the shapes that were not sampled."""
        ours, theirs = self.incumbent.settings, config.settings
        kept = CAPACITIES & ours.keys() & theirs.keys()
        return self.plan.row is None or all(ours[key] == theirs[key] for key in kept)

    def next_shape(self, config: Kernel) -> Shape | None:
        """The likeliest to rule it out, or else the quickest. None once its standing is known."""
        if self._standing(config) is not None:
            return None

        def order(shape: Shape) -> tuple[int, float]:
            limit = MAX_SLOWDOWN * self._times[self.incumbent].get(shape, FAILED)
            ruled_out = sum(times.get(shape, 0) > limit for times in self._times.values())
            return -ruled_out, self.target.board.floor_seconds(shape, self.target.gpu)

        return min((shape for shape in self.shapes if shape not in self._times[config]), key=order)

    def record(self, config: Kernel, shape: Shape, seconds: float) -> None:
        self._times[config][shape] = seconds
        for judged in list(self._times) if config == self.incumbent else [config]:
            if (standing := self._standing(judged)) is not None:
                self._settle(judged, standing)

    def resume(self, retimed: int) -> None:
        """After earlier results are recorded: the incumbent and the best few are timed again."""
        fresh = (seed for seed in self._urgent[1:] if seed not in self.seconds)
        self._urgent = [self.incumbent, *self.challengers()[:retimed], *fresh]
        for config in self._urgent:
            self._times[config].clear()

    def challengers(self) -> list[Kernel]:
        """Those that were faster than the incumbent, fastest first."""
        sound = (config for config in self.seconds if config not in self.suspects.fatal)
        faster = (config for config in sound if self._time(config) < self._time(self.incumbent))
        return sorted(faster, key=self._time)

    def claim(self, refining: bool) -> Kernel | None:
        """The most promising untried configuration. A phase that has none lends its turn."""
        config = self._urgent.pop(0) if self._urgent else self._choose(refining)
        if config is not None:
            self.claimed.add(config)
        return config

    def _standing(self, config: Kernel) -> float | None:
        """The geometric mean of its times, or None while it lacks one and could still win.

        One that is too slow on a shape counts as if it were that far behind on all of them.
        """
        times, usual = self._times[config], self._times[self.incumbent]
        if FAILED in times.values():
            return FAILED
        if len(usual) == len(self.shapes) and FAILED not in usual.values():
            slowdown = max((times[shape] / usual[shape] for shape in times), default=1)
            if slowdown > MAX_SLOWDOWN:
                return slowdown * geometric_mean(usual.values())
        return geometric_mean(times.values()) if len(times) == len(self.shapes) else None

    def _settle(self, config: Kernel, seconds: float) -> None:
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

    def _choose(self, refining: bool) -> Kernel | None:
        phases = (self._details, self._tilings) if refining else (self._tilings, self._details)
        centres = sorted(self._centres.values(), key=self._tries_so_far)
        doubtful = []
        for config in chain.from_iterable(phase(c) for phase in phases for c in centres):
            if config in self.claimed or config in self.suspects.fatal or not self.admits(config):
                continue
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
            tiling = centre.space(self.target, self._tallest).tiling
            values = (dict.fromkeys([getattr(centre, key), *tiling[key]]) for key in tiling)
            changes = (dict(zip(tiling, chosen, strict=True)) for chosen in product(*values))
            legal = filter(None, (centre.adjusted(each, self.target) for each in changes))
            nearest = sorted(legal, key=lambda config: _distance(centre, config, list(tiling)))
            cheapest = sorted(nearest, key=self._estimate)
            self._tilings_around[centre] = list(dict.fromkeys(_by_turns([cheapest, nearest])))
        return self._tilings_around[centre]

    def _estimate(self, config: Kernel) -> float:
        """Ranks as a geometric mean would. An estimate may be 0."""
        return math.prod(1 + config.estimate(self.target, shape) for shape in self.shapes)

    def _details(self, centre: Kernel) -> list[Kernel]:
        """Each key's first value, then each one's second, but whatever has helped before first."""
        details = centre.space(self.target, self._tallest).details
        moves = _by_turns(
            [[(key, v) for v in details[key] if v != getattr(centre, key)] for key in details]
        )
        ordered = sorted(moves, key=lambda move: self._effect(centre, *move))
        return list(filter(None, (centre.adjusted(dict([move]), self.target) for move in ordered)))

    def _effect(self, centre: Kernel, key: str, value: Value) -> float:
        """What this change did to other configurations: below 0 a gain, and 0 if it is new."""
        pairs = (
            (self._time(replace(config, **{key: value})), seconds)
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
