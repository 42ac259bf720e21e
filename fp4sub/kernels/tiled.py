"""What the Hopper and Blackwell GEMMs share: the pipeline, the schedule and split-K."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, gcd
from typing import ClassVar

from fp4sub.boards import Target
from fp4sub.kernels.kernel import CppType, Kernel, Limit, Value, cpp
from fp4sub.kernels.nvidia import (
    CACHE_HINTS,
    MAX_ARGUMENT_BYTES,
    MAX_CLUSTER_SIZE,
    round_up,
    shared_memory_limit,
)

BARRIER_BYTES = 8
ATOM_ROWS = 128
FRAGMENT_BYTES = 1024
_STAGING_BYTES = 512
_MAPS_BYTES = 2 * 128  # of one operand
_EXTENT_BYTES = 12
_SCHEDULE_BYTES = 2392
_WORKSPACE_BYTES = 480  # at most

DATA_PARALLEL = cpp("DataParallel<K>", "gemm/data_parallel.cuh")
# By the number of products.
EPILOGUES = {1: cpp("Linear", "gemm/linear.cuh"), 2: cpp("SwiGlu", "gemm/swiglu.cuh")}


@dataclass(frozen=True, kw_only=True)
class TiledGemm(Kernel):
    block_m: int = 128
    block_n: int = 128
    block_k: int = 256
    stages: int = 4
    split_k: int = 1
    cache_a: str = "evict_normal"
    cache_b: str = "evict_first"
    max_groups: int = 1
    max_ctas: int = 0

    tiling: ClassVar[CppType]  # the constants that the schedule needs, with no CUDA in its header
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_k": (128, 256),
        "stages": range(2, 17),
        "split_k": range(1, MAX_CLUSTER_SIZE + 1),
        "cache_a": CACHE_HINTS,
        "cache_b": CACHE_HINTS,
        "max_groups": range(1, 65),
        "max_ctas": range(149),
    }

    @property
    def cluster_size(self) -> int:
        return self.split_k

    def policies(self, target: Target) -> dict[str, CppType]:
        reduction = cpp("NoReduction<K>", "gemm/no_reduction.cuh")
        if self.split_k > 1:
            reduction = cpp("SplitK<K>", "gemm/split_k.cuh")
        epilogue = EPILOGUES[target.board.products]
        return {"Epilogue": epilogue, "Scheduler": DATA_PARALLEL, "Reduction": reduction}

    def argument_bytes(self, products: int) -> int:
        """`sizeof(Arguments<K>)`: each group's tensor maps, addresses and sizes; the schedule."""
        addresses = 16 * (1 + products) + 8
        group = (1 + products) * _MAPS_BYTES + addresses + _EXTENT_BYTES
        return round_up(self.max_groups * group + _SCHEDULE_BYTES + _WORKSPACE_BYTES, 128)

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        products = target.board.products
        if self.cluster_size > MAX_CLUSTER_SIZE:
            reason = f"the cluster has {self.cluster_size} CTAs, and may have {MAX_CLUSTER_SIZE}"
            yield Limit("split_k", reason)
        if 0 < self.max_ctas < self.cluster_size:
            yield Limit("max_ctas", f"one cluster has {self.cluster_size} CTAs")
        if self.max_groups > 1 and "g" not in target.board.dimensions:
            yield Limit("max_groups", f"{target.board.name} has no groups")
        if (size := self.argument_bytes(products)) > MAX_ARGUMENT_BYTES:
            reason = (
                f"it needs {size:,} bytes of arguments, and a launch has {MAX_ARGUMENT_BYTES:,}"
            )
            yield Limit("max_groups", reason)
        yield from shared_memory_limit("stages", self.shared_bytes(target.board))

    def _codes_bytes(self, rows: int) -> int:
        return round_up(rows, 16) * self.block_k // 2

    def _scales_bytes(self, rows: int, step: int) -> int:
        """For `rows` rows that start at any multiple of `step`: scales come in blocks of 128."""
        latest_start = ATOM_ROWS - gcd(step, ATOM_ROWS)
        return round_up(latest_start + rows, ATOM_ROWS) * self.block_k // 16

    def _epilogue_bytes(self, warps: int, fragments: int, products: int = 1) -> int:
        """Each warp's staging space and its inbox for split-K, or else one empty struct."""
        partials = ceil(fragments / self.split_k) * (self.split_k - 1) * products * FRAGMENT_BYTES
        inboxes = warps * (partials + 2 * BARRIER_BYTES) if self.split_k > 1 else 1
        return round_up(warps * _STAGING_BYTES + inboxes, BARRIER_BYTES)
