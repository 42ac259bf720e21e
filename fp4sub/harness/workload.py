"""One shape's inputs, and the calls by which `test`, `bench` and `tune` all judge a submission."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import Any

import torch

from fp4sub.boards import Board, Shape
from fp4sub.emulator.placement import Place, put
from fp4sub.emulator.reports import Schedule
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import Backend
from fp4sub.harness.compare import KeptOutputs, changed_input, mismatch, other_dtype, overlap
from fp4sub.harness.jobs import Verdict
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import Case, Data, bits, cloned, tensors_in
from fp4sub.processes import heartbeat

TIMED_CASES = 3  # the distinct contents that timed calls cycle through
MAX_KEPT_BYTES = 2 << 30  # of the outputs that are kept while looking for a ring of buffers

_SHARED_FAILS = "The board keeps every call's output and checks them afterwards."
_SHARED_PASSES = "its calls share an output buffer. This board lets that pass, but others do not."


class Workload:
    """It judges whichever submission its backend holds, so the tuner makes one for all."""

    def __init__(self, board: Board, shape: Shape, backend: Backend, seed: int = 0) -> None:
        self.board, self.shape, self.backend, self.seed = board, shape, backend, seed
        self.problem = problem_for(board)
        self._rng = torch.Generator(backend.device).manual_seed(seed)
        self._board_cases = [self.problem.case(shape, "board", self._rng)]
        self._full_range = self.problem.case(shape, "full-range", self._rng)
        self._here, _ = self.place(0)
        self._elsewhere, _ = self.place(0)

    def place(self, index: int) -> tuple[Data, Case]:
        """One of the cases on the board's inputs, after a copy of its data at new addresses."""
        case = self._board_case(index)
        data = cloned(case.data)
        for tensor in self.problem.host_tensors(data):
            put(tensor, Place.HOST)  # an emulator cannot tell by itself
        return data, case

    def examine(self, seek_ring: bool) -> Iterator[Verdict]:
        """The verdict on the board's inputs, then the one on the full range.

        The second call has new contents at the first's addresses, and the third has new addresses,
        so that whatever a submission remembers shows. With `seek_ring`, one that brings its own
        outputs is then called as often as in one of the board's samples.

        Raises SubmissionError after a fault that leaves the GPU of no more use.
        """
        kept = KeptOutputs()
        on_board = self._call(self._here, self._board_case(0), kept)
        if on_board.failure:
            yield on_board
            yield self._call(self._here, self._full_range, KeptOutputs())
            return
        on_full_range = self._call(self._here, self._full_range, kept)
        later = self._later_calls(on_full_range, seek_ring, kept)
        if failed := next((verdict for verdict in later if verdict.failure), None):
            on_board = failed
        elif (sharing := kept.sharing()) and self.board.keeps_outputs:
            on_board = replace(on_board, failure=f"{sharing}. {_SHARED_FAILS}")
        elif sharing:
            on_board = replace(on_board, remark=_SHARED_PASSES)
        yield on_board
        yield on_full_range

    def stress(self, schedule: Schedule) -> Verdict:
        """The first call of `examine` again, under another of an emulator's schedules."""
        verdict = self._call(self._here, self._board_case(0), KeptOutputs(), schedule)
        return _explained(replace(verdict, schedule=schedule), f"under the {schedule} schedule")

    def wrong(self, returned: Any, data: Data, case: Case) -> str | None:
        """What is wrong with one call's outputs, or with what it has left of its inputs."""
        outputs = self.problem.outputs(returned)
        if any(map(self.backend.is_on_host, tensors_in(outputs))):
            return "it returned a CPU tensor, and the board compares on the GPU"
        changed = changed_input(data, case.data, self.problem.output_buffers(data))
        return changed or mismatch(outputs, case.expected, self.board.tolerance)

    def _board_case(self, index: int) -> Case:
        while len(self._board_cases) <= index:
            self._board_cases.append(self.problem.case(self.shape, "board", self._rng))
        return self._board_cases[index]

    def _later_calls(
        self, on_full_range: Verdict, seek_ring: bool, kept: KeptOutputs
    ) -> Iterator[Verdict]:
        case = self._board_case(0)
        yield _explained(self._call(self._elsewhere, case, kept), "at new addresses")
        if on_full_range.failure and not on_full_range.fault:
            # Either the range of the values is to blame, or that they were new. This tells which.
            verdict = self._call(self._here, self._board_case(1), kept)
            yield _explained(verdict, "with new contents at the same addresses")
        while seek_ring and 0 < kept.own_bytes < MAX_KEPT_BYTES and not kept.shared:
            if kept.calls >= self.board.calls_per_sample:
                return
            yield _explained(self._call(self._elsewhere, case, kept), f"in call {kept.calls}")

    def _call(
        self, data: Data, case: Case, kept: KeptOutputs, schedule: Schedule | None = None
    ) -> Verdict:
        kept.begin_call(self.problem.output_buffers(data))
        for tensor, content in zip(tensors_in(data), tensors_in(case.data), strict=True):
            bits(tensor).copy_(bits(content))
        self.problem.poison(data)

        heartbeat()
        call = self.backend.call(data, schedule, self.seed)
        verdict = Verdict(self.board.spec(self.shape), case.distribution, failure=None)
        if call.failure and self.backend.is_lost():
            raise SubmissionError(f"{verdict.shape}, {case.distribution} inputs: {call.failure}")
        if call.failure:
            return replace(verdict, failure=call.failure, fault=call.fault, raised=not call.fault)

        outputs = list(tensors_in(call.returned))
        if failure := self.wrong(call.returned, data, case):
            if call.unwritten_store and any(output.isnan().any() for output in outputs):
                fault = call.unwritten_store
                return replace(verdict, failure=f"{fault}\n  {failure}", fault=fault)
            return replace(verdict, failure=failure)
        kept.add(call.returned)
        return replace(verdict, counts=call.counts, remark=other_dtype(outputs, self.problem.dtype))


def _explained(verdict: Verdict, circumstance: str) -> Verdict:
    return replace(verdict, failure=verdict.failure and f"{circumstance}, {verdict.failure}")


class Sample:
    """The calls that are timed together. Each has addresses of its own, so each is cold in L2."""

    def __init__(self, workload: Workload, calls: int) -> None:
        self.workload, self.calls = workload, calls
        self._supply = (workload.place(index % TIMED_CASES) for index in count())
        self._returned: list[Any] = []
        self._checks = 0
        self.renew()

    def renew(self) -> None:
        self._placed = list(islice(self._supply, self.calls))
        self.inputs = [data for data, _ in self._placed]

    def poison(self) -> None:
        self.workload.problem.poison(*self.inputs)

    def run(self) -> None:
        self._returned = list(map(self.workload.backend.kernel, self.inputs))

    def check_all(self) -> None:
        """Raises SubmissionError unless the latest run was right."""
        self._check(range(self.calls))

    def check_next(self) -> None:
        """The same for one call of the latest run, in rotation."""
        self._checks += 1
        self._check([-self._checks % self.calls])

    def _check(self, calls: Iterable[int]) -> None:
        if overlap(self._returned):
            if self.workload.board.keeps_outputs:
                raise SubmissionError(f"its calls share an output buffer. {_SHARED_FAILS}")
            calls = [-1]  # the only output that no later call has overwritten
        for call in calls:
            if failure := self.workload.wrong(self._returned[call], *self._placed[call]):
                raise SubmissionError(failure)
