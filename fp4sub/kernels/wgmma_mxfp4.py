"""The Hopper GEMM for MXFP4, in `templates/cuda/mxfp4`."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import ClassVar

from fp4sub.boards import Target
from fp4sub.kernels.kernel import Kernel, Limit, Value
from fp4sub.kernels.tiled import MAX_CLUSTER_SIZE, MAX_SHARED_BYTES

STEP_K = 128
MAX_WARPGROUPS = 4
_QUAD_BYTES = 512
_WORKING_REGISTERS = 56  # two words of widened weights, and addresses


class WgmmaMxfp4(Kernel, frozen=True, kw_only=True):
    block_m: int = 16
    block_n: int = 64
    block_k: int = 512
    warpgroups_n: int = 1
    warpgroups_k: int = 2
    split_k: int = 1

    name: ClassVar[str] = "cuda"
    launcher: ClassVar[str] = "cuda/mxfp4/launcher.py.j2"
    operand_type: ClassVar[str] = "bf16"
    sources: ClassVar[tuple[str, ...]] = (
        *(f"cuda/common/{name}.cuh" for name in ("arithmetic", "device", "host", "shared_memory")),
        *(f"cuda/sm90/{name}" for name in ("wgmma.cuh", "wgmma_sizes.cuh.j2", "panels.cuh")),
        *(f"cuda/mxfp4/{name}.cuh" for name in ("bf16", "layout", "operands", "output", "gemm")),
    )
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(8, 257, 8),
        "block_n": range(64, 513, 64),
        "block_k": range(STEP_K, 2049, STEP_K),
        "warpgroups_n": range(1, MAX_WARPGROUPS + 1),
        "warpgroups_k": range(1, MAX_WARPGROUPS + 1),
        "split_k": range(1, MAX_CLUSTER_SIZE + 1),
    }

    @property
    def tile_sizes(self) -> tuple[int, ...]:
        return (self.block_m,)

    @property
    def warpgroups(self) -> int:
        return self.warpgroups_n * self.warpgroups_k

    @property
    def shared_bytes(self) -> int:
        """`sizeof(Shared<K>)`."""
        shares = self.warpgroups_k * self.split_k
        quads = ceil(self.block_m * self.block_n / 128 / self.split_k) if shares > 1 else 1
        return 2 * self.block_m * self.block_k * 2 + quads * shares * _QUAD_BYTES

    @property
    def registers(self) -> int:
        """An estimate for one thread: its sums, and its share of a chunk of each operand."""
        slabs, steps = self.block_n // 64 // self.warpgroups_n, self.block_k // STEP_K
        tokens = 16 * ceil(steps * self.block_m / 8 / (4 * self.warpgroups))
        weights = 10 * slabs * steps // self.warpgroups_k
        return slabs * self.block_m // 2 + tokens + weights + _WORKING_REGISTERS

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        if self.warpgroups > MAX_WARPGROUPS:
            reason = f"that makes {self.warpgroups} warpgroups, and a CTA may have {MAX_WARPGROUPS}"
            yield Limit("warpgroups_k", reason)
        if self.block_n % (64 * self.warpgroups_n):
            yield Limit("warpgroups_n", "each warpgroup takes a multiple of 64 rows of B")
        if self.block_k % (STEP_K * self.warpgroups_k):
            yield Limit("block_k", f"each of warpgroups_k takes whole steps of {STEP_K}")
        if (size := self.shared_bytes) > MAX_SHARED_BYTES:
            reason = f"it needs {size:,} bytes of shared memory, and a CTA has {MAX_SHARED_BYTES:,}"
            yield Limit("block_k", reason)
        available = min(255, 512 // self.warpgroups // 8 * 8)
        if self.registers > available:
            reason = f"a thread needs about {self.registers} registers, and has {available}"
            yield Limit("block_k", reason)
