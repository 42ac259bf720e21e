"""The MXFP4 GEMM in `templates/kernels/gfx950`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

from fp4sub.boards import Board, Shape, Target
from fp4sub.kernels.kernel import CppType, Limit, Space, Value, cpp
from fp4sub.kernels.mxfp4 import MAX_LDS_BYTES, Mxfp4Gemm, even_splits

STEP_K = 256
MAX_WAVES = 16
SIMDS = 4
SIMD_REGISTERS = 512  # for each lane, shared by the SIMD's waves

_QUANTISED_ROW_BYTES = 160
_WORKING_REGISTERS = 40  # addresses, the quantiser's values, and an operand read from LDS


@dataclass(frozen=True, kw_only=True)
class HipGemm(Mxfp4Gemm):
    block_m: int = 16
    block_n: int = 64
    waves_n: int = 1
    split_k: int = 4
    stages: int = 2

    name: ClassVar[str] = "hip"
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(2, 129, 2),
        "block_n": range(16, 257, 16),
        "waves_n": range(1, 9),
        "split_k": range(1, MAX_WAVES + 1),
        "stages": range(1, 9),
        **Mxfp4Gemm.choices,
    }

    @property
    def launcher(self) -> CppType:
        return cpp("gfx950::Launcher", "gfx950/launcher.h")

    @property
    def waves(self) -> int:
        return self.waves_n * self.split_k

    def shared_bytes(self, board: Board) -> int:
        sum_rows = self.block_m * self.split_k if self.split_k > 1 else 1
        quantised = 2 * self.split_k * self.block_m * _QUANTISED_ROW_BYTES
        return quantised + sum_rows * (self.block_n + 4) * 4

    @property
    def registers(self) -> int:
        """An estimate for one lane: the steps in flight, and the sums."""
        tiles_m, tiles_n = ceil(self.block_m / 16), self.block_n // self.waves_n // 16
        step = 2 * self.block_m // self.waves_n + 9 * tiles_n
        return self.stages * step + 4 * tiles_m * tiles_n + _WORKING_REGISTERS

    def space(self, target: Target, shape: Shape) -> Space:
        ((m, n, k),) = shape.groups

        def filling_width(block_m: int) -> int:
            """The narrowest tile with which no CU gets a second one."""
            across = max(target.gpu.multiprocessors // ceil(m / block_m), 1)
            return min(16 * ceil(n / across / 16), 256)

        heights, steps = self.heights(shape, (4, 6, 8, 16, 32, 64)), ceil(k / STEP_K)
        tiling = {
            "block_m": heights,
            "block_n": list(dict.fromkeys((self.block_n, *map(filling_width, heights)))),
            "waves_n": (1, 2, 4),
        }
        details = {
            "split_k": even_splits(steps, MAX_WAVES // self.waves_n)[::-1][:3],
            "stages": (ceil(steps / self.split_k), self.stages + 1, self.stages - 1),
            **self.placements(shape),
        }
        return Space(tiling, details)

    def estimate(self, target: Target, shape: Shape) -> float:
        return self.busiest_bytes(target, shape)

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        if self.waves > MAX_WAVES:
            reason = f"with waves_n it makes {self.waves} waves, and a workgroup has {MAX_WAVES}"
            yield Limit("split_k", reason)
        if self.block_n % (16 * self.waves_n):
            yield Limit("block_n", f"each of its {self.waves_n} waves takes a multiple of 16 rows")
        if self.block_m % (2 * self.waves_n):
            yield Limit("block_m", f"each of {self.waves_n} waves quantises whole pairs of rows")
        if (size := self.shared_bytes(target.board)) > MAX_LDS_BYTES:
            reason = f"it needs {size:,} bytes of LDS, and a CU has {MAX_LDS_BYTES:,}"
            yield Limit("split_k", reason)
        available = SIMD_REGISTERS // ceil(self.waves / SIMDS) // 8 * 8
        if self.registers > available:
            reason = f"a lane needs about {self.registers} registers, and has {available}"
            yield Limit("stages", reason)
