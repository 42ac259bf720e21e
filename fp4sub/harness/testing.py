"""`fp4sub test`, inside the worker."""

from collections.abc import Iterator

import torch
from msgspec.structs import replace

from fp4sub.boards import Shape
from fp4sub.emulator.reports import Proof, Schedule
from fp4sub.errors import SubmissionError
from fp4sub.harness.backends import LOST, Backend, backend_for, fitting
from fp4sub.harness.compare import mismatch, passing_dtype
from fp4sub.harness.jobs import DISTRIBUTIONS, Distribution, Job, Machine, Verdict
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import Data, Expected, bits, tensors_in


def test(job: Job) -> Iterator[Machine | Verdict | Proof]:
    backend = backend_for(job)
    yield backend.machine
    backend.load(job.path)
    tester = Tester(job, backend)
    for shape in job.shapes:
        with fitting(job.target.board, shape):
            yield from tester.verdicts(shape)
    if job.stress:
        yield from backend.proofs()


class Tester:
    def __init__(self, job: Job, backend: Backend) -> None:
        self.job, self.backend = job, backend
        self.problem = problem_for(job.target.board)

    def verdicts(self, shape: Shape) -> Iterator[Verdict]:
        """Every call is at the same addresses, so that anything remembered from the last shows."""
        rng = torch.Generator(self.backend.device).manual_seed(self.job.seed)
        data = self.problem.generate(shape, DISTRIBUTIONS[0], rng)
        for distribution in DISTRIBUTIONS:
            case = _Case(self, shape, distribution, self.problem.generate(shape, distribution, rng))
            verdict = case.run(data)
            if distribution == DISTRIBUTIONS[0]:
                if self.job.stress and not verdict.failure:
                    label = self.job.target.board.label(shape)
                    self.backend.offer_for_proof(label, shape.extents["k"])
                    stressed = (case.run(data, other) for other in self.backend.stress_schedules)
                    verdict = next((other for other in stressed if other.failure), verdict)
            elif verdict.failure and not verdict.fault:
                elsewhere = self.problem.generate(shape, distribution, rng)
                if not case.run(elsewhere).failure:
                    failure = f"with new contents at the same addresses, {verdict.failure}"
                    verdict = replace(verdict, failure=failure)
            yield verdict


class _Case:
    def __init__(
        self, tester: Tester, shape: Shape, distribution: Distribution, contents: Data
    ) -> None:
        self.job, self.backend, self.problem = tester.job, tester.backend, tester.problem
        self.passed = Verdict(self.job.target.board.spec(shape), distribution, None)
        self.contents = contents
        self.expected: list[Expected] | None = None

    def run(self, data: Data, schedule: Schedule | None = None) -> Verdict:
        for tensor, content in zip(tensors_in(data), tensors_in(self.contents), strict=True):
            bits(tensor).copy_(bits(content))
        self.problem.poison(data)

        call = self.backend.call(data, schedule, self.job.seed)
        if call.failure and self.backend.is_lost():
            case = f"{self.passed.shape}, {self.passed.distribution} inputs"
            raise SubmissionError(f"{case}: {call.failure}\n{LOST}")
        outputs = self.problem.outputs(call.returned)
        dtype, usual = passing_dtype(outputs, self.problem.dtype), self.problem.dtype
        failure = call.failure or self._changed_input(data) or self._mismatch(outputs, dtype)
        if not failure:
            remark = f"it returns {dtype}, not {usual}. The board compares only the values."
            return replace(
                self.passed, counts=call.counts, remark=None if dtype == usual else remark
            )

        fault = call.fault
        if not call.failure and call.unwritten_store and _has_nan(outputs):
            fault = call.unwritten_store
            failure = f"{fault}\n  {failure}"
        if schedule:
            failure = f"under the {schedule} schedule, {failure}"
        return replace(self.passed, failure=failure, fault=fault, schedule=schedule)

    def _changed_input(self, data: Data) -> str | None:
        buffers = self.problem.output_buffers(data)
        pairs = zip(tensors_in(data), tensors_in(self.contents), strict=True)
        for index, (tensor, content) in enumerate(pairs):
            is_input = not any(tensor is buffer for buffer in buffers)
            if is_input and not torch.equal(bits(tensor), bits(content)):
                return f"it changed an input: tensor {index} of `data`, {list(tensor.shape)}"
        return None

    def _mismatch(self, outputs: list[object], dtype: torch.dtype) -> str | None:
        if self.expected is None:
            with_allowance = self.passed.distribution != "board"
            self.expected = self.problem.expected(self.contents, with_allowance)
        return mismatch(outputs, self.expected, dtype, self.job.target.board.tolerance)


def _has_nan(outputs: list[object]) -> bool:
    return any(bool(tensor.isnan().any()) for tensor in tensors_in(outputs))
