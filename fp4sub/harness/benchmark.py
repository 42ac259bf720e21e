"""`fp4sub bench`, inside the worker."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import torch
from msgspec.structs import replace

from fp4sub.boards import Shape
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import LOST, CustomKernel, describe, fitting, hardware, load_submission
from fp4sub.harness.compare import mismatch, passing_dtype
from fp4sub.harness.jobs import Job, Machine, Measurement, Timing
from fp4sub.harness.memory import Gauge
from fp4sub.harness.peers import time_peers
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import Data, Expected
from fp4sub.harness.timing import BACK_TO_BACK_CALLS, Stopwatch

MAX_INPUT_BYTES = 8 << 30  # of all the distinct inputs of one sample


def bench(job: Job) -> Iterator[Machine | Measurement]:
    backend = hardware(job.target.gpu)
    yield backend.machine
    stopwatch, gauge = Stopwatch(), Gauge()
    with gauge.watching():
        kernel = load_submission(job.path)
    for shape in job.shapes:
        with fitting(job.target.board, shape):
            measurement = Workload(job, shape, backend.device).measure(kernel, stopwatch, gauge)
        if measurement.failure and backend.is_lost():
            yield replace(measurement, failure=f"{measurement.failure}\n{LOST}")
            return
        yield measurement


class Workload:
    """The distinct inputs of one sample of one shape, and their right answers."""

    def __init__(self, job: Job, shape: Shape, device: torch.device) -> None:
        self.job, self.shape = job, shape
        self.board = board = job.target.board
        self.problem = problem_for(board)
        self.renews = board.new_inputs_per_sample and not job.peers
        calls = BACK_TO_BACK_CALLS if job.peers else board.calls_per_sample
        self.calls = max(1, min(calls, MAX_INPUT_BYTES // max(1, board.least_bytes(shape))))
        self._rng = torch.Generator(device).manual_seed(job.seed)
        self._renew()

    def measure(self, kernel: CustomKernel, stopwatch: Stopwatch, gauge: Gauge) -> Measurement:
        floor = self.board.floor_seconds(self.shape, self.job.target.gpu)
        measurement = partial(Measurement, shape=self.board.spec(self.shape), floor=floor)
        try:
            memory = gauge.measure(kernel, self.inputs)
            timing = self._time(kernel, stopwatch)
        except SubmissionError as error:
            return measurement(failure=str(error))
        except Exception as error:
            return measurement(failure=describe(error, self.job.path))
        host_seconds = stopwatch.host_seconds
        peers = time_peers(self.problem, self.inputs, stopwatch) if self.job.peers else {}
        return measurement(timing=timing, host_seconds=host_seconds, memory=memory, peers=peers)

    def _time(self, kernel: CustomKernel, stopwatch: Stopwatch) -> Timing:
        """Raises SubmissionError unless the warm-up and every sample give right answers."""
        results: list[Any] = []
        turns = cycle(range(self.calls))

        def run() -> None:
            results[:] = [kernel(data) for data in self.inputs]

        def between() -> None:
            # One call of each sample is checked, in rotation, and all of the first and the last.
            self._check(results, [next(turns)])
            if self.renews:
                self._renew()
            self.problem.poison(*self.inputs)

        method = f"{self.calls} calls back to back on distinct inputs"
        if self.calls == 1:
            method = "one call" + " on new inputs" * self.renews
        self.problem.poison(*self.inputs)
        run()
        self._check(results, range(self.calls))
        timing = stopwatch.time(run, self.calls, method, between)
        self._check(results, range(self.calls))
        return timing

    def _renew(self) -> None:
        self.inputs: list[Data] = [
            self.problem.generate(self.shape, "board", self._rng) for _ in range(self.calls)
        ]
        self._expected: list[list[Expected]] = [
            self.problem.expected(data, with_allowance=False) for data in self.inputs
        ]

    def _check(self, results: list[Any], calls: Iterable[int]) -> None:
        for call in calls:
            outputs = self.problem.outputs(results[call])
            dtype = passing_dtype(outputs, self.problem.dtype)
            if failure := mismatch(outputs, self._expected[call], dtype, self.board.tolerance):
                raise SubmissionError(failure)
