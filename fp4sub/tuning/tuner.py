"""Share a budget among the rows, keeping every builder and the GPU busy."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fp4sub.boards import Shape
from fp4sub.kernels import Kernel
from fp4sub.tuning.candidates import Candidate, Candidates
from fp4sub.tuning.log import Final, Finalist, Log, Trial, config_of, settings_of, standing
from fp4sub.tuning.runner import BUILT, CRASHED, FATAL, NOT_BUILT, NOT_RUN, WRONG, Result, Runner
from fp4sub.tuning.search import FAILED, Plan, Search, Suspects

CHALLENGERS, ROUNDS = 3, 9  # of a final
SEARCH_SAMPLES, ROUND_SAMPLES = 4, 2
FINAL_SECONDS, FINAL_FLOORS = 0.6, 1500  # a final takes both for each shape: overhead and calls
BACKLOG = 3  # entries for each builder; more would be chosen on stale news


class _Entry(NamedTuple):
    search: Search
    candidate: Candidate


class Tuner:
    def __init__(
        self,
        plans: Sequence[Plan],
        candidates: Candidates,
        runner: Runner,
        log: Log,
        report: Callable[[float, int, Trial | None], None],  # seconds, tried, and any new failure
    ) -> None:
        suspects: dict[str, Suspects] = defaultdict(Suspects)
        self.searches = [Search(plan, suspects[str(plan.target)]) for plan in plans]
        self.candidates, self.runner, self.log, self.report = candidates, runner, log, report
        self._builds_for: Counter[Search] = Counter()
        self._building: set[Path] = set()
        self._built: dict[Path, Result] = {}
        self._waiting: list[_Entry] = []
        self._prebuilt: list[_Entry] = []  # built for another row, so they cost only a timing
        self._timing: tuple[_Entry, Shape] | None = None
        self._wrong: set[tuple[Search, Kernel]] = set()

    def run(self, budget: float) -> list[Final]:
        """`budget` counts from the opening of the runner, and includes the finals."""
        self._resume()
        end = budget - min(sum(map(_final_seconds, self.searches)), budget / 3)
        halfway = (self.runner.clock() + end) / 2
        while (now := self.runner.clock()) < end:
            self._start_timing()
            self._start_builds(refining=now > halfway)
            self._start_timing()
            if not (self._timing or self._building):
                break
            self._collect(end - now)
        self.runner.stop_builds()
        while self._timing:
            self._collect(None)
        for search in self.searches:
            self.log.add(self._final(search))
        return standing(self.log.added)

    def _resume(self) -> None:
        """A failure to build or run may have been the machine's fault, so it is not believed."""
        trials = [trial for trial in self.log.trials() if trial.outcome not in (NOT_BUILT, NOT_RUN)]
        for search in self.searches:
            heading = self._heading(search).items()
            shapes = {search.target.board.spec(shape): shape for shape in search.shapes}
            for trial in trials:
                is_ours = trial.shape in shapes and heading <= vars(trial).items()
                config = config_of(trial.settings, search.incumbent.own_keys) if is_ours else None
                if not config or config.first_broken_limit(search.target):
                    continue
                if search.admits(config) and self._candidate(search, config).source == trial.source:
                    search.record(config, shapes[trial.shape], trial.seconds or FAILED)
                    if trial.outcome in FATAL:
                        search.suspects.fatal.add(config)
            search.resume(CHALLENGERS)

    def _start_builds(self, refining: bool) -> None:
        """Each goes to the row that has had the fewest."""
        searches = list(self.searches)
        room = self.runner.builders
        while searches and len(self._building) < room and len(self._waiting) < BACKLOG * room:
            search = min(searches, key=self._builds_for.__getitem__)
            if (config := search.claim(refining)) is None:
                searches.remove(search)
                continue
            candidate = self._candidate(search, config)
            self._waiting.append(_Entry(search, candidate))
            if candidate.path not in self._built and candidate.path not in self._building:
                self._building.add(candidate.path)
                self._builds_for[search] += 1
                self.runner.start_build(candidate)

    def _start_timing(self) -> None:
        while self._timing is None and (entry := self._next_entry()):
            search, candidate = entry
            if (shape := search.next_shape(candidate.config)) is None:
                continue
            if (build := self._built[candidate.path]).outcome == NOT_BUILT:
                self._record(entry, shape, build)
            elif candidate.config not in search.suspects.fatal:
                self._timing = entry, shape
                self.runner.start_timing(candidate, search.target, shape, SEARCH_SAMPLES)

    def _next_entry(self) -> _Entry | None:
        if ready := [entry for entry in self._waiting if entry.candidate.path in self._built]:
            entry = min(ready, key=lambda each: each.search.suspects.count(each.candidate.config))
            self._waiting.remove(entry)
            return entry
        while self._prebuilt:
            search, candidate = entry = self._prebuilt.pop()
            if candidate.config not in search.claimed and search.admits(candidate.config):
                search.claimed.add(candidate.config)
                return entry
        return None

    def _collect(self, timeout: float | None) -> None:
        for built, result in self.runner.wait(timeout):
            if built:
                self._building.remove(built.path)
                self._built[built.path] = result
            elif self._timing:
                (entry, shape), self._timing = self._timing, None
                self._record(entry, shape, result)
                if entry.search.next_shape(entry.candidate.config):
                    self._waiting.insert(0, entry)
                elif result.best and entry.candidate.generic:
                    siblings = (s for s in self.searches if s.suspects is entry.search.suspects)
                    self._prebuilt += (_Entry(sibling, entry.candidate) for sibling in siblings)

    def _record(self, entry: _Entry, shape: Shape, result: Result) -> None:
        """The best sample counts, since builders disturb the others."""
        search, candidate = entry
        search.record(candidate.config, shape, result.best or FAILED)
        if result.outcome in FATAL:
            search.suspects.fatal.add(candidate.config)
        if result.outcome in (WRONG, CRASHED):
            self._wrong.add((search, candidate.config))
        trial = Trial(
            **self._heading(search),
            shape=search.target.board.spec(shape),
            settings=settings_of(candidate.config),
            source=candidate.source,
            outcome=result.outcome,
            seconds=result.best,
            reason=result.reason,
        )
        self.log.add(trial)
        self._report(None if result.best else trial)

    def _final(self, search: Search) -> Final:
        """The incumbent and its challengers take turns, so that any drift touches all alike."""
        running = self._finalists(search)
        rounds: dict[Kernel, list[list[float]]] = defaultdict(list)

        def finalist(config: Kernel) -> Finalist:
            source = self._candidate(search, config).source
            return Finalist.of(config, rounds.get(config, []), source)

        for turn in range(ROUNDS):
            for config in running[:: -1 if turn % 2 else 1]:
                if times := self._round(_Entry(search, self._candidate(search, config))):
                    rounds[config].append(times)
                else:
                    rounds[config].clear()
                    running.remove(config)
            finalists = {each: finalist(each) for each, times in rounds.items() if times}
            incumbent = finalists.pop(search.incumbent, finalist(search.incumbent))
            lost = {config for config in finalists if finalists[config].has_lost(incumbent)}
            running = [config for config in running if config not in lost]
            self._report()
        return Final(
            **self._heading(search),
            shapes=[search.target.board.spec(shape) for shape in search.shapes],
            row=search.plan.row,
            incumbent=incumbent,
            challengers=list(finalists.values()),
            tried=len(search.seconds),
            failed=list(search.seconds.values()).count(FAILED),
        )

    def _round(self, entry: _Entry) -> list[float] | None:
        """Its time on each shape, unless it fails on one."""
        times = []
        for shape in entry.search.shapes:
            self.runner.start_timing(entry.candidate, entry.search.target, shape, ROUND_SAMPLES)
            ((_, result),) = self.runner.wait(None)
            if not result.mean:
                self._record(entry, shape, result)
                return None
            times.append(result.mean)
        return times

    def _finalists(self, search: Search) -> list[Kernel]:
        """An incumbent that only hung or did not run may have met a busy machine, so it is in."""

        def build_of(config: Kernel) -> str | None:
            build = self._built.get(self._candidate(search, config).path)
            return build.outcome if build else None

        if build_of(search.incumbent) is None:
            return []
        challengers = [config for config in search.challengers() if build_of(config) == BUILT]
        if build_of(search.incumbent) != BUILT or (search, search.incumbent) in self._wrong:
            return challengers[:CHALLENGERS]
        return [search.incumbent, *challengers[:CHALLENGERS]]

    def _candidate(self, search: Search, config: Kernel) -> Candidate:
        return self.candidates.get(search.target, config, search.shapes)

    def _heading(self, search: Search) -> dict[str, Any]:
        return {
            "board": search.target.board.name,
            "gpu": search.target.gpu.name,
            "machine": self.runner.machine,
            "compiler": self.runner.compiler,
        }

    def _report(self, failure: Trial | None = None) -> None:
        tried = sum(len(search.seconds) for search in self.searches)
        self.report(self.runner.clock(), tried, failure)


def _final_seconds(search: Search) -> float:
    board, gpu = search.target.board, search.target.gpu
    return sum(FINAL_SECONDS + FINAL_FLOORS * board.floor_seconds(s, gpu) for s in search.shapes)
