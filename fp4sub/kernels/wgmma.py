"""The Hopper GEMM, in `templates/cuda/sm90`."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import ClassVar

from fp4sub.boards import Shape, Target
from fp4sub.kernels import tiled
from fp4sub.kernels.kernel import Limit, Space, Value
from fp4sub.kernels.nvidia import CACHE_HINTS, headers, registers_per_thread, round_up, usable_sms

ROWS_OF_B = (128, 192, 256)  # that a CTA can multiply, over all the products
WGMMA_SOURCES = "cuda/sm90/wgmma.cuh", "cuda/sm90/wgmma_sizes.cuh.j2", "cuda/sm90/panels.cuh"
_QUEUE_BYTES = 160
_LOADER_REGISTERS, _WIDENING_REGISTERS = 32, 48
_FOR_SHARING = *headers("common", "scratch"), *headers("sm90", "cut_k crews exchange")


class Wgmma(tiled.TiledGemm, frozen=True, kw_only=True):
    block_k: int = 128
    step_m: int = 16
    wide_stages: int = 2
    widening_warps: int = 4
    batch: int = 2
    share_k: int = 1

    name: ClassVar[str] = "wgmma"
    operand_type: ClassVar[str] = "f16"
    sources: ClassVar[tuple[str, ...]] = (
        *tiled.FIRST_SOURCES,
        *WGMMA_SOURCES,
        *headers("sm90", "widen queue tiling layout"),
        *_FOR_SHARING,
        *headers("sm90", "tokens math first_step gemm"),
        *tiled.LAST_SOURCES,
    )
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(8, 257, 8),
        "block_n": (64, 96, 128, 192, 256),
        "step_m": range(8, 257, 8),
        "wide_stages": range(2, 9),
        "widening_warps": (4, 8),
        "batch": (2, 4),
        "share_k": range(1, 17),
        **tiled.TiledGemm.choices,
    }

    @property
    def tile_sizes(self) -> tuple[int, ...]:
        """Every N for which the kernel has a wgmma."""
        return tuple(range(self.step_m, self.block_m + 1, self.step_m))

    def math_warps(self, products: int) -> int:
        return 12 if products * self.block_n == 192 else 8

    def shared_bytes(self, products: int) -> int:
        stage = self._codes_bytes(self.block_m) + self._scales_bytes(self.block_m, self.step_m)
        stage += products * self._codes_bytes(self.block_n)
        stage += products * self._scales_bytes(self.block_n, self.block_n)
        operands = self.stages * stage + self.wide_stages * self.block_m * 256
        warps = self.math_warps(products)
        patches = ceil(self.block_m * self.block_n / warps / 256)
        landing = max(
            min(members, self.share_k - 1) * ceil(patches / members) * products
            for members in range(1, self.share_k + 1)
        )
        return round_up(
            max(operands, warps * landing * tiled.PATCH_BYTES)
            + self._epilogue_bytes(warps, patches, products)
            + _QUEUE_BYTES
            + 2 * (self.stages + self.wide_stages) * tiled.BARRIER_BYTES,
            16,
        )

    def needs(self, source: str, target: Target) -> bool:
        return source not in (("cuda/common/cut_tokens.cuh",) if self.share_k > 1 else _FOR_SHARING)

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        products = target.board.products
        if self.share_k > 1 and self.split_k > 1:
            yield Limit("share_k", "split_k already divides every tile along k")
        if (rows := products * self.block_n) not in ROWS_OF_B:
            yield Limit("block_n", f"that makes {rows} rows of B in all, not one of {ROWS_OF_B}")
        if self.block_m % self.step_m:
            yield Limit("step_m", f"it must divide block_m, which is {self.block_m}")
        yield from self._register_limits(products)
        yield from super().broken_limits(target)

    def _register_limits(self, products: int) -> Iterator[Limit]:
        math_warps = self.math_warps(products)
        warps = math_warps + self.widening_warps + 4
        at_launch = registers_per_thread(warps)
        if self.block_m // 2 + 30 > at_launch:
            yield Limit(
                "block_m", f"ptxas wants one wgmma to fit the {at_launch} registers at launch"
            )
        # A math thread gets what the other warps give up. The rest of the sum is what ptxas needs
        # for widened weights, packed ones and addresses.
        left = warps * at_launch - 4 * _LOADER_REGISTERS - self.widening_warps * _WIDENING_REGISTERS
        available = left // math_warps // 8 * 8
        slabs = products * self.block_n // (16 * math_warps)
        if (needed := slabs * self.block_m // 2 + 12 * self.batch + 16 * slabs) > available:
            yield Limit("block_m", f"a math thread needs {needed} registers, and has {available}")

    def space(self, target: Target, shape: Shape) -> Space:
        m = shape.extents["m"]
        return Space(
            tiling={
                "block_m": (round_up(m, 16),) if m <= 64 else (64, 96, 112, 128, 160),
                "block_n": [rows // target.board.products for rows in ROWS_OF_B],
                "split_k": (1, 2, 3),
                "share_k": (1, 4, 8),
            },
            details={
                "widening_warps": (4, 8),
                "batch": (2, 4),
                "cache_b": CACHE_HINTS[:2],
                "step_m": (self.block_m, 64, 32, 16),
                "max_groups": (len(shape.groups),),
                "stages": (self.stages + 1, self.stages - 1),
                "wide_stages": (2, 3),
                "block_k": (128, 256),
            },
        )

    def estimate(self, target: Target, shape: Shape) -> float:
        """Cycles, fitted to times on an H100."""
        rows = target.board.products * self.block_n
        tiles, work = 0, 0.0
        for m, n, k in shape.groups:
            count = ceil(m / self.block_m)
            tokens = round_up(ceil(m / max(count, 1)), self.step_m)
            tiles += (count := count * ceil(n / self.block_n))
            step = 0.02 * rows * tokens + 1.3 * rows + 0.6 * tokens + 170
            work += count * (k / 64 / self.split_k * step + rows * tokens / 10)
        workers = usable_sms(target.gpu, self.split_k) // self.split_k
        partial_sums = rows * min(self.block_m, shape.extents["m"])
        if self.share_k > 1:
            return work / min(workers, tiles * self.share_k) + 0.35 * partial_sums + 2000
        # Cuts between tokens win back part of an incomplete wave.
        uneven = work * ceil(tiles / workers) / max(tiles, 1)
        return (3 * uneven + work / workers) / 4 + 0.2 * partial_sums * (1 - 1 / self.split_k)
