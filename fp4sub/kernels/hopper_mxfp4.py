"""The Hopper GEMM for MXFP4, in `templates/cuda/mxfp4`."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import ClassVar

from fp4sub.boards import Shape, Target
from fp4sub.kernels.kernel import Kernel, Limit, Space, Value
from fp4sub.kernels.nvidia import (
    MAX_CLUSTER_SIZE,
    MAX_SHARED_BYTES,
    headers,
    registers_per_thread,
    usable_sms,
)
from fp4sub.kernels.wgmma import WGMMA_SOURCES

STEP_K = 128
MAX_WARPS = 16
_QUAD_BYTES, _BARRIER_BYTES = 512, 48
_WORKING_REGISTERS = 32
_BY_WARP = headers("mxfp4", "by_warp")
_BY_WARPGROUP = *WGMMA_SOURCES, *headers("mxfp4", "by_warpgroup")
_SEPARATE = *headers("common", "scratch"), *headers("mxfp4", "prepare")


class HopperMxfp4(Kernel, frozen=True, kw_only=True):
    block_m: int = 16
    block_n: int = 32
    block_k: int = 1024
    warps_n: int = 1
    warps_k: int = 8
    split_k: int = 1
    quantise: str = "fused"

    name: ClassVar[str] = "cuda"
    launcher: ClassVar[str] = "cuda/mxfp4/launcher.py.j2"
    operand_type: ClassVar[str] = "bf16"
    sources: ClassVar[tuple[str, ...]] = (
        *headers("common", "arithmetic device host shared_memory barrier cluster_launch"),
        *headers("mxfp4", "bf16 layout tokens weights"),
        *_BY_WARP,
        *_BY_WARPGROUP,
        *_SEPARATE,
        *headers("mxfp4", "output gemm"),
    )
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(8, 257, 8),
        "block_n": range(16, 513, 16),
        "block_k": range(STEP_K, 8193, STEP_K),
        "warps_n": (1, 4, 8, 12, 16),
        "warps_k": range(1, MAX_WARPS + 1),
        "split_k": range(1, MAX_CLUSTER_SIZE + 1),
        "quantise": ("fused", "separate"),
    }

    @property
    def by_warp(self) -> bool:
        """Whether each warp multiplies by itself with mma, not in a group of four with wgmma."""
        return self.warps_n == 1

    @property
    def tile_sizes(self) -> tuple[int, ...]:
        """Every N for which the kernel has a wgmma."""
        return () if self.by_warp else (self.block_m,)

    @property
    def warps(self) -> int:
        return self.warps_n * self.warps_k

    @property
    def shared_bytes(self) -> int:
        """`sizeof(Shared<K>)`."""
        quads = self.block_m * self.block_n // 128 + self.split_k - 1
        partials = quads * self.warps_k if self.warps_k * self.split_k > 1 else 1
        chunks = 1 if self.by_warp else 2 if self.quantise == "fused" else 3
        return chunks * self.block_m * self.block_k * 2 + partials * _QUAD_BYTES + _BARRIER_BYTES

    @property
    def registers(self) -> int:
        """An estimate for one thread: its sums, its weights and their addresses, and tokens."""
        slabs, steps = self.block_n // 16 // self.warps_n, self.block_k // STEP_K // self.warps_k
        weights = slabs * (4 + 10 * steps * (1 if self.by_warp else 2))
        tokens = 2 * self.block_m if self.by_warp else 16
        return slabs * self.block_m // 2 + weights + tokens + _WORKING_REGISTERS

    def slices(self, target: Target, shape: Shape) -> int:
        """How many of `split_k` the launch uses: no more than fit in one wave."""
        ((m, n, k),) = shape.groups
        tiles = ceil(m / self.block_m) * ceil(n / self.block_n)
        most = min(self.split_k, ceil(k / STEP_K / self.warps_k))
        fitting = (s for s in range(most, 1, -1) if tiles * s <= usable_sms(target.gpu, s))
        return next(fitting, 1)

    def needs(self, source: str, target: Target) -> bool:
        if source in _SEPARATE:
            return self.quantise == "separate"
        return source not in (_BY_WARPGROUP if self.by_warp else _BY_WARP)

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        if self.by_warp and self.quantise == "separate":
            yield Limit("quantise", "with warps_n of 1, each warp quantises its own tokens")
        if self.warps > MAX_WARPS:
            yield Limit("warps_k", f"that makes {self.warps} warps, and a CTA may have {MAX_WARPS}")
        if self.block_n % (16 * self.warps_n):
            yield Limit("block_n", f"each of {self.warps_n} warps takes a multiple of 16 rows of B")
        if self.block_k % (STEP_K * self.warps_k):
            yield Limit("block_k", f"each of {self.warps_k} warps takes whole steps of {STEP_K}")
        if (size := self.shared_bytes) > MAX_SHARED_BYTES:
            reason = f"it needs {size:,} bytes of shared memory, and a CTA has {MAX_SHARED_BYTES:,}"
            yield Limit("block_k", reason)
        if self.registers > (available := registers_per_thread(self.warps)):
            reason = f"a thread needs about {self.registers} registers, and has {available}"
            yield Limit("block_k", reason)

    def space(self, target: Target, shape: Shape) -> Space:
        ((m, _, _),) = shape.groups
        return Space(
            tiling={
                "block_m": [size for size in (8, 16, 32, 56, 64, 128) if size < 2 * m + 8],
                "block_n": (16, 32, 48, 64, 128, 192, 256),
                "warps_n": (1, 4, 8, 12),
                "warps_k": (1, 2, 4, 8, 16),
                "split_k": (1, 2, 3, 4),
            },
            details={
                "block_k": [STEP_K * self.warps_k * steps for steps in (2, 1, 4, 3)],
                "quantise": ("fused", "separate"),
            },
        )

    def estimate(self, target: Target, shape: Shape) -> float:
        """Cycles, fitted to times on an H100. Instructions to issue are what limits it."""
        ((m, n, k),) = shape.groups
        slices = self.slices(target, shape)
        ctas = ceil(m / self.block_m) * ceil(n / self.block_n) * slices
        waves = ceil(ctas / target.gpu.multiprocessors)
        steps = ceil(k / STEP_K / slices / self.warps_k) * self.warps_k
        per_mma = 0.08 if self.by_warp else 0.05
        step = 3 * self.block_n + 8 * self.block_m + per_mma * self.block_m * self.block_n
        idle = 4 / min(self.warps, 4) * (1 + 2 / self.warps)
        reduction = self.block_m * self.block_n * (self.warps_k / 16 + (slices > 1) / 4)
        return waves * (steps * step * idle + reduction + 1000 * (slices > 1))
