from fp4sub.harness.problems import nvfp4
from fp4sub.harness.problems.gemm import Gemm


class Gemv(Gemm):
    recipe = nvfp4.Recipe(code_mask=0x03, scales=nvfp4.whole_numbers(0, 2))

    def rows_of_b(self, n: int) -> tuple[int, ...]:
        return (128,)  # only the first counts


PROBLEM = Gemv()
