"""`fp4sub bench`, inside the worker."""

from collections.abc import Iterator
from typing import Any

import torch

from fp4sub.boards import Shape
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import CustomKernel, describe, hardware, load_submission
from fp4sub.harness.compare import mismatch
from fp4sub.harness.jobs import Job, Machine, Measurement, Timing
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import Data, Expected
from fp4sub.harness.timing import Stopwatch

BACK_TO_BACK_CALLS = 15  # with peers, on every board
MAX_INPUT_BYTES = 8 << 30  # of all the distinct inputs of one sample


def bench(job: Job, with_peers: bool = False) -> Iterator[Machine | Measurement]:
    yield hardware(job.target.gpu).machine
    kernel, stopwatch = load_submission(job.path), Stopwatch()
    for shape in job.shapes:
        yield Workload(job, shape, stopwatch, back_to_back=with_peers).measure(kernel, with_peers)


def bench_with_peers(job: Job) -> Iterator[Machine | Measurement]:
    return bench(job, with_peers=True)


class Workload:
    """The distinct inputs of one sample of one shape, and their right answers."""

    def __init__(self, job: Job, shape: Shape, stopwatch: Stopwatch, back_to_back: bool) -> None:
        self.job, self.shape, self.stopwatch = job, shape, stopwatch
        self.board = board = job.target.board
        self.problem = problem_for(board)
        self.renews = board.new_inputs_per_sample and not back_to_back
        calls = BACK_TO_BACK_CALLS if back_to_back else board.calls_per_sample
        self.calls = max(1, min(calls, MAX_INPUT_BYTES // max(1, board.least_bytes(shape))))
        self._rng = torch.Generator("cuda").manual_seed(job.seed)
        self._renew()

    def measure(self, kernel: CustomKernel, with_peers: bool) -> Measurement:
        spec = self.board.spec(self.shape)
        floor = self.board.floor_seconds(self.shape, self.job.target.gpu)
        try:
            timing = self.time(kernel)
        except SubmissionError as error:
            return Measurement(shape=spec, floor=floor, failure=str(error))
        host_seconds = self.stopwatch.host_seconds
        peers: dict[str, Timing | str] = {}
        if with_peers:
            from fp4sub.harness.peers import time_peers

            peers = time_peers(self.problem, self.inputs, self.stopwatch)
        return Measurement(
            shape=spec, floor=floor, timing=timing, host_seconds=host_seconds, peers=peers
        )

    def time(self, kernel: CustomKernel, **limits: int) -> Timing:
        """Raises SubmissionError unless the warm-up and every sample give right answers."""
        results: list[Any] = []
        unchecked = 0

        def run() -> None:
            results[:] = [kernel(data) for data in self.inputs]

        def between() -> None:
            nonlocal unchecked
            # One call of each sample is checked, in rotation, and all of the first and the last.
            self._check(results, [unchecked % self.calls])
            unchecked += 1
            if self.renews:
                self._renew()
            self._poison()

        method = f"{self.calls} calls back to back on distinct inputs"
        if self.calls == 1:
            method = "one call" + " on new inputs" * self.renews
        try:
            self._poison()
            run()
            self._check(results, range(self.calls))
            timing = self.stopwatch.time(run, self.calls, method, between, **limits)
            self._check(results, range(self.calls))
        except SubmissionError:
            raise
        except Exception as error:
            raise SubmissionError(describe(error, self.job.path)) from None
        return timing

    def _renew(self) -> None:
        self.inputs: list[Data] = [
            self.problem.generate(self.shape, "board", self._rng) for _ in range(self.calls)
        ]
        self._expected: list[list[Expected]] = [
            self.problem.expected(data, with_allowance=False) for data in self.inputs
        ]

    def _poison(self) -> None:
        for data in self.inputs:
            for buffer in self.problem.output_buffers(data):
                buffer.fill_(torch.nan)

    def _check(self, results: list[Any], calls: range | list[int]) -> None:
        for call in calls:
            outputs = self.problem.outputs(results[call])
            expected = self._expected[call]
            if failure := mismatch(outputs, expected, self.problem.dtype, self.board.tolerance):
                raise SubmissionError(failure)
