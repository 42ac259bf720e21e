"""A runner that answers from a list of times, by a clock of its own."""

import heapq
import itertools
import random
from pathlib import Path

from fp4sub.tuning import runner as outcomes
from fp4sub.tuning.candidates import Candidate
from fp4sub.tuning.runner import Result

BUILD_SECONDS, TIMING_SECONDS, HANG_SECONDS = 4, 0.015, 6


class NamedCandidates:
    """Renders nothing. `edition` stands for the templates."""

    def __init__(self, edition="first"):
        self.edition = edition

    def get(self, target, config, shapes):
        name = "-".join(map(str, [self.edition, config.name, *config.settings.values()]))
        return Candidate(config, Path(f"{name}.py"), generic=True)


class ReplayRunner:
    def __init__(self, answer, builders=4, noise=0.002, seed=0, machine="a GPU", compiler="cc 1"):
        """`answer(config, shape)` gives seconds, or the outcome of a failure."""
        self.answer, self.builders, self.noise = answer, builders, noise
        self.machine, self.compiler = machine, compiler
        self.built, self.timed = [], []
        self._now, self._events, self._order = 0.0, [], itertools.count()
        self._random = random.Random(seed)

    def clock(self):
        return self._now

    def start_build(self, candidate):
        assert sum(event[2] is not None for event in self._events) < self.builders
        self.built.append(candidate.config)
        self._after(BUILD_SECONDS, candidate, Result(outcomes.BUILT))

    def start_timing(self, candidate, target, shape, samples):
        assert candidate.config in self.built
        assert all(event[2] not in (None, candidate) for event in self._events)
        self.timed.append((candidate.config, shape))
        answer = self.answer(candidate.config, shape)
        if isinstance(answer, str):
            self._after(HANG_SECONDS if answer == outcomes.HUNG else 0.01, None, Result(answer))
        else:
            seconds = answer * self._random.lognormvariate(0, self.noise)
            self._after(TIMING_SECONDS, None, Result(outcomes.TIMED, "", seconds, seconds))

    def wait(self, timeout):
        if timeout is not None and self._events[0][0] > self._now + timeout:
            self._now += timeout
            return []
        self._now, _, candidate, result = heapq.heappop(self._events)
        return [(candidate, result)]

    def stop_builds(self):
        self._events = [event for event in self._events if event[2] is None]

    def _after(self, seconds, candidate, result):
        heapq.heappush(self._events, (self._now + seconds, next(self._order), candidate, result))
