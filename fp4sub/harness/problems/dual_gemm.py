from torch import Tensor
from torch.nn.functional import silu

from fp4sub.harness.problems import nvfp4
from fp4sub.harness.problems.gemm import Gemm
from fp4sub.harness.problems.problem import Expected

_STEEPEST_SILU = 1.1


class DualGemm(Gemm):
    recipe = nvfp4.Recipe(code_mask=0xBB, scales=nvfp4.unit_interval, deviation=30)

    def rows_of_b(self, n: int) -> tuple[int, ...]:
        return n, n

    def combine(self, products: list[Expected]) -> list[Expected]:
        gate, up = products
        activation = silu(gate.value)
        gate_allowance = _STEEPEST_SILU * gate.allowance
        allowance = gate_allowance * up.value.abs() + activation.abs() * up.allowance
        return super().combine([Expected(activation * up.value, allowance)])

    def finish(self, products: list[Tensor]) -> None:
        gate, up = products
        silu(gate, inplace=True).mul_(up)


PROBLEM = DualGemm()
