"""The Hopper GEMM for the smallest MXFP4 problems, in `templates/kernels/mma`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

from fp4sub.boards import Board, Shape, Target
from fp4sub.kernels.kernel import CppType, Kernel, Limit, Space, Value, cpp
from fp4sub.kernels.nvidia import (
    CACHE_HINTS,
    MAX_CLUSTER_SIZE,
    registers_per_thread,
    shared_memory_limit,
    usable_sms,
)

STEP_K = 128
_QUAD_BYTES = 512
_BARRIER_BYTES = 16  # with its padding
_WORKING_REGISTERS = 32


@dataclass(frozen=True, kw_only=True)
class Mma(Kernel):
    block_m: int = 16
    block_n: int = 32
    warps: int = 8
    stages: int = 1
    split_k: int = 1
    cache_b: str = "evict_first"

    name: ClassVar[str] = "mma"
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(8, 65, 8),
        "block_n": range(16, 129, 16),
        "warps": range(1, 17),
        "stages": range(1, 9),
        "split_k": range(1, MAX_CLUSTER_SIZE + 1),
        "cache_b": CACHE_HINTS,
    }

    @property
    def launcher(self) -> CppType:
        return cpp("mma::Launcher", "mma/gemm.cuh")

    def shared_bytes(self, board: Board) -> int:
        tokens = self.warps * self.stages * self.block_m * STEP_K * 2
        quads = self.block_m * self.block_n // 128
        inbox = quads + self.split_k - 1 if self.split_k > 1 else 0
        return tokens + (self.warps * quads + inbox) * _QUAD_BYTES + _BARRIER_BYTES

    @property
    def registers(self) -> int:
        """An estimate for one thread: accumulators, weights and their addresses, and tokens."""
        each_mma = self.block_m // 2 + 4 + 10 * self.stages
        return self.block_n // 16 * each_mma + 2 * self.block_m + _WORKING_REGISTERS

    def slices(self, target: Target, shape: Shape) -> int:
        """How many of `split_k` the launch uses: no more than fit in one wave."""
        ((m, n, k),) = shape.groups
        tiles = ceil(m / self.block_m) * ceil(n / self.block_n)
        most = min(self.split_k, ceil(k / STEP_K / self.warps))
        fitting = (s for s in range(most, 1, -1) if tiles * s <= usable_sms(target.gpu, s))
        return next(fitting, 1)

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        key = "stages" if self.stages > 1 else "block_n"
        yield from shared_memory_limit(key, self.shared_bytes(target.board))
        if self.registers > (available := registers_per_thread(self.warps)):
            reason = f"a thread needs about {self.registers} registers, and has {available}"
            yield Limit(key, reason)

    def space(self, target: Target, shape: Shape) -> Space:
        ((m, _, _),) = shape.groups
        return Space(
            tiling={
                "block_m": [size for size in (8, 16, 32) if size < 2 * m + 8],
                "block_n": (16, 32, 48, 64, 96),
                "warps": (4, 8, 14),
                "split_k": (1, 2, 6),
            },
            details={"stages": (2, 1, 3, 4), "cache_b": CACHE_HINTS[:2]},
        )

    def estimate(self, target: Target, shape: Shape) -> float:
        """Cycles, fitted to times on an H100. Instructions to issue are what limits it."""
        ((m, n, k),) = shape.groups
        slices = self.slices(target, shape)
        ctas = ceil(m / self.block_m) * ceil(n / self.block_n) * slices
        waves = ceil(ctas / target.gpu.multiprocessors)
        steps = ceil(k / STEP_K / slices / self.warps) * self.warps
        step = 3 * self.block_n + 8 * self.block_m + 0.08 * self.block_m * self.block_n
        idle = 4 / min(self.warps, 4) * (1 + 2 / self.warps)
        reduction = self.block_m * self.block_n * (self.warps / 16 + (slices > 1) / 4)
        return waves * (steps * step * idle + reduction + 1000 * (slices > 1))
