from typing import Any

import torch
from torch import Tensor

from fp4sub.boards import Shape
from fp4sub.harness.jobs import Distribution
from fp4sub.harness.problems import nvfp4
from fp4sub.harness.problems.problem import Data, Expected, Problem, Product, tensors_in

RECIPE = nvfp4.Recipe(code_mask=0xBB, scales=nvfp4.whole_numbers(1, 2))


class GroupedGemm(Problem):
    def generate(self, shape: Shape, distribution: Distribution, rng: torch.Generator) -> Data:
        matrices, scales, blocked_scales = [], [], []
        for m, n, k in shape.groups:
            a, b = nvfp4.operands((m, n), k, 1, RECIPE, distribution, rng)
            matrices.append((a.codes, b.codes, nvfp4.output(m, n, 1, rng)))
            scales.append((a.scales.cpu(), b.scales.cpu()))
            blocked_scales.append((a.blocked_scales, b.blocked_scales))
        return matrices, scales, blocked_scales, [(*group, 1) for group in shape.groups]

    def host_tensors(self, data: Data) -> list[Tensor]:
        return list(tensors_in(data[1]))

    def output_buffers(self, data: Data) -> list[Tensor]:
        return [c for _, _, c in data[0]]

    def products(self, data: Data) -> list[Product]:
        return [
            Product(nvfp4.batch(a, sfa), nvfp4.batch(b, sfb))
            for (a, b, _), (sfa, sfb) in zip(data[0], data[1], strict=True)
        ]

    def combine(self, products: list[Expected]) -> list[Expected]:
        return [Expected(value[..., None], allowance[..., None]) for value, allowance in products]

    def outputs(self, returned: Any) -> list[Any]:
        return list(returned) if isinstance(returned, list | tuple) else [returned]


PROBLEM = GroupedGemm()
