"""`fp4sub test`, inside the worker."""

from collections.abc import Iterator

import torch

from fp4sub.boards import Shape
from fp4sub.harness.backends import Backend, CustomKernel, describe, hardware, load_submission
from fp4sub.harness.compare import mismatch
from fp4sub.harness.jobs import DISTRIBUTIONS, Distribution, Job, Machine, Verdict
from fp4sub.harness.problems import problem_for
from fp4sub.harness.problems.problem import Data, bits, tensors_in


def test(job: Job) -> Iterator[Machine | Verdict]:
    backend = hardware(job.target.gpu)
    yield backend.machine
    tester = Tester(job, backend, load_submission(job.path))
    for shape in job.shapes:
        for distribution in DISTRIBUTIONS:
            failure = tester.failure(shape, distribution)
            yield Verdict(job.target.board.spec(shape), distribution, failure)


class Tester:
    def __init__(self, job: Job, backend: Backend, kernel: CustomKernel) -> None:
        self.job, self.backend, self.kernel = job, backend, kernel
        self.problem = problem_for(job.target.board)

    def failure(self, shape: Shape, distribution: Distribution) -> str | None:
        """Call twice at the same addresses, so that anything remembered from the first shows."""
        rng = torch.Generator(self.backend.device).manual_seed(self.job.seed)
        data = self.problem.generate(shape, distribution, rng)
        for preface in "", "with new contents at the same addresses, ":
            contents = self.problem.generate(shape, distribution, rng)
            if failure := self._call(data, contents, distribution):
                return preface + failure
        return None

    def _call(self, data: Data, contents: Data, distribution: Distribution) -> str | None:
        pairs = list(zip(tensors_in(data), tensors_in(contents), strict=True))
        for tensor, content in pairs:
            bits(tensor).copy_(bits(content))
        buffers = self.problem.output_buffers(data)
        for buffer in buffers:
            buffer.fill_(torch.nan)
        try:
            returned = self.kernel(data)
            self.backend.synchronize()
        except Exception as error:
            return describe(error, self.job.path)

        for index, (tensor, content) in enumerate(pairs):
            is_input = not any(tensor is buffer for buffer in buffers)
            if is_input and not torch.equal(bits(tensor), bits(content)):
                return f"it changed an input: tensor {index} of `data`, {list(tensor.shape)}"
        expected = self.problem.expected(contents, with_allowance=distribution != "board")
        tolerance = self.job.target.board.tolerance
        return mismatch(self.problem.outputs(returned), expected, self.problem.dtype, tolerance)
