import torch
from torch import Tensor

from fp4sub.boards import Shape
from fp4sub.harness.jobs import Distribution
from fp4sub.harness.problems import nvfp4
from fp4sub.harness.problems.problem import Data, Problem, Product


class Gemm(Problem):
    """`(a, b, sfa, sfb, sfa_blocked, sfb_blocked, c)`, with any number of matrices `b`."""

    recipe = nvfp4.Recipe(code_mask=0xFF, scales=nvfp4.whole_numbers(0, 3))

    def rows_of_b(self, n: int) -> tuple[int, ...]:
        return (n,)

    def generate(self, shape: Shape, distribution: Distribution, rng: torch.Generator) -> Data:
        ((m, n, k),) = shape.groups
        rows = (m, *self.rows_of_b(n))
        operands = nvfp4.operands(rows, k, shape.l, self.recipe, distribution, rng)
        codes, scales, blocked_scales = zip(*operands, strict=True)
        return *codes, *scales, *blocked_scales, nvfp4.output(m, n, shape.l, rng)

    def output_buffers(self, data: Data) -> list[Tensor]:
        return [data[-1]]

    def products(self, data: Data) -> list[Product]:
        count = len(data) // 3
        a, *bs = zip(data[:count], data[count : 2 * count], strict=True)
        _, n, l = data[-1].shape
        return [
            Product(nvfp4.batch(*a, index), nvfp4.batch(codes[:n], scales[:n], index))
            for index in range(l)
            for codes, scales in bs
        ]


PROBLEM = Gemm()
