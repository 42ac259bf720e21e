"""The GEMV in `templates/kernels/gemv`, for Blackwell and Hopper."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log2
from typing import ClassVar

from fp4sub.boards import Board, Shape, Target
from fp4sub.boards.gpus import B200
from fp4sub.kernels.kernel import CppType, Kernel, Limit, Space, Value, cpp
from fp4sub.kernels.nvidia import CACHE_HINTS, WARP_SIZE, registers_per_thread

_WORKING_REGISTERS = 24


@dataclass(frozen=True, kw_only=True)
class Gemv(Kernel):
    block_m: int = 8
    warps: int = 4
    split_k: int = 1
    load_bytes: int = 16
    stages: int = 1
    cache_a: str = "evict_first"

    name: ClassVar[str] = "gemv"
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(1, 257),
        "warps": range(1, 33),
        "split_k": range(1, 33),
        "load_bytes": (16, 32),
        "stages": range(1, 9),
        "cache_a": CACHE_HINTS,
    }

    @property
    def rows(self) -> int:
        """Of one team of warps."""
        return self.block_m * self.split_k // self.warps

    @property
    def launcher(self) -> CppType:
        return cpp("gemv::Launcher", "gemv/gemv.cuh")

    def policies(self, target: Target) -> dict[str, CppType]:
        if target.gpu == B200:
            return {"Dot": cpp("gemv::Half2Dot", "gemv/dot_sm100.cuh")}
        return {"Dot": cpp("gemv::Dp4aDot", "gemv/dot_sm90.cuh")}

    def shared_bytes(self, board: Board) -> int:
        return 4 * self.warps * self.rows if self.split_k > 1 else 0

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        if self.load_bytes == 32 and target.gpu != B200:
            yield Limit("load_bytes", f"the {target.gpu.name} loads at most 16 bytes at a time")
        if self.warps % self.split_k:
            yield Limit("split_k", f"it must divide warps, which is {self.warps}")
        if self.block_m * self.split_k % self.warps:
            yield Limit("block_m", f"{self.warps // self.split_k} teams share its rows evenly")
        if self.rows > WARP_SIZE:
            yield Limit("block_m", f"a team has {self.rows} rows, and may have one for each lane")
        # The pieces in flight, and each row's sum and two addresses.
        registers = self.stages * (self.rows + 1) * self.load_bytes * 5 // 16 + 5 * self.rows
        registers += _WORKING_REGISTERS
        if registers > (available := registers_per_thread(self.warps)):
            reason = f"a thread needs about {registers} registers, and has {available}"
            yield Limit("stages" if self.stages > 1 else "block_m", reason)

    def space(self, target: Target, shape: Shape) -> Space:
        return Space(
            tiling={
                "block_m": (2, 4, 8),
                "warps": (2, 4, 8),
                "split_k": (1, 2, 4, 8),
                "stages": (1, 2),
            },
            details={
                "cache_a": CACHE_HINTS[:2],
                "load_bytes": (16, 32),
                "block_m": (self.block_m + 1, self.block_m - 1),
            },
        )

    def estimate(self, target: Target, shape: Shape) -> float:
        """A team should span its rows in one round of loads, with about 8 for each thread."""
        span = 2 * self.load_bytes * WARP_SIZE * self.split_k * self.stages
        return abs(log2(span / shape.extents["k"])) + abs(log2(self.rows * self.stages / 8)) / 2
