"""The Hopper GEMM, in `templates/kernels/sm90`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

from fp4sub.boards import Board, Shape, Target
from fp4sub.kernels import tiled
from fp4sub.kernels.kernel import CppType, Limit, Space, Value, cpp
from fp4sub.kernels.nvidia import (
    CACHE_HINTS,
    registers_per_thread,
    round_up,
    usable_sms,
)

ROWS_OF_B = (128, 192, 256)  # that a CTA can multiply, over all the products
MXFP4_SCALE_BYTES = 8  # that a step loads for each weight
_QUEUE_BYTES = 160
_PRODUCER_REGISTERS, _DEQUANT_REGISTERS = 40, 56
_TOKEN_CYCLES = {"nvfp4": 1.2, "mxfp4": 4.0}  # to dequantise 64 elements of one


@dataclass(frozen=True, kw_only=True)
class Wgmma(tiled.TiledGemm):
    block_k: int = 128
    step_m: int = 16
    wide_stages: int = 3
    widening_warps: int = 4
    own_steps: int = 0
    batch: int = 4
    share_k: int = 1

    name: ClassVar[str] = "wgmma"
    tiling: ClassVar[CppType] = cpp("sm90::Tiling", "sm90/tiling.cuh")
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(8, 257, 8),
        "block_n": (64, 96, 128, 192, 256),
        "step_m": range(8, 257, 8),
        "wide_stages": range(2, 9),
        "widening_warps": (0, 4, 8),
        "own_steps": range(65),
        "batch": (2, 4),
        "share_k": range(1, 17),
        **tiled.TiledGemm.choices,
    }

    @property
    def tile_sizes(self) -> tuple[int, ...]:
        """Every N for which the kernel has a wgmma."""
        return tuple(range(self.step_m, self.block_m + 1, self.step_m))

    @property
    def copies_tokens(self) -> bool:
        """Whether it dequantises each token once, into a copy of A."""
        return self.own_steps > 0 or not self.widening_warps

    @property
    def uses_workspace(self) -> bool:
        return self.copies_tokens or self.share_k > 1

    @property
    def launcher(self) -> CppType:
        if self.copies_tokens:
            return cpp("sm90::BandedLauncher", "sm90/banded_launcher.cuh")
        return cpp("sm90::Launcher", "sm90/gemm.cuh")

    def policies(self, target: Target) -> dict[str, CppType]:
        name = target.board.format
        policies = {"Format": cpp(f"sm90::{name.title()}", f"sm90/{name}.cuh")}
        policies |= super().policies(target)
        if self.share_k > 1:
            policies["Scheduler"] = cpp("sm90::StreamK<K>", "sm90/stream_k.cuh")
            policies["Reduction"] = cpp("sm90::StreamKFixup<K>", "sm90/stream_k_fixup.cuh")
        dequantiser = cpp("sm90::PerCtaDequantiser<K>", "sm90/dequantise_per_cta.cuh")
        if self.own_steps:
            dequantiser = cpp("sm90::FusedDequantiser<K>", "sm90/dequantise_fused.cuh")
        elif not self.widening_warps:
            dequantiser = cpp("sm90::PrePassDequantiser<K>", "sm90/dequantise_pre_pass.cuh")
        return policies | {"Dequantiser": dequantiser}

    def consumer_warps(self, products: int) -> int:
        return 12 if products * self.block_n == 192 else 8

    def argument_bytes(self, products: int) -> int:
        """Fused dequantisation adds a tensor map and an address for each group."""
        copy = round_up(self.max_groups * (128 + 8) + 16, 128) + 128 if self.own_steps else 0
        return super().argument_bytes(products) + copy

    def shared_bytes(self, board: Board) -> int:
        products, warps = board.products, self.consumer_warps(board.products)
        fragments = ceil(self.block_m * self.block_n / warps / 256)
        received = max(
            min(owners, self.share_k - 1) * ceil(fragments / owners) * products
            for owners in range(1, self.share_k + 1)
        )
        return round_up(
            max(self._operand_bytes(board), warps * received * tiled.FRAGMENT_BYTES)
            + self._epilogue_bytes(warps, fragments, products)
            + (tiled.BARRIER_BYTES if self.share_k > 1 else 0)
            + _QUEUE_BYTES
            + (3 * self.stages + 3) * tiled.BARRIER_BYTES,
            16,
        )

    def _operand_bytes(self, board: Board) -> int:
        panels = 2 * self.block_m * self.block_k
        packed = self._codes_bytes(self.block_m) + self._scales_bytes(self.block_m, self.step_m)
        scales = MXFP4_SCALE_BYTES * self.block_n
        if board.format == "nvfp4":
            scales = self._scales_bytes(self.block_n, self.block_n)
        stage = packed if board.format == "nvfp4" and self.widening_warps else panels
        stage += board.products * (self._codes_bytes(self.block_n) + scales)
        return self.stages * stage + (self.wide_stages * panels if self.widening_warps else 0)

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        products = target.board.products
        if self.share_k > 1 and self.split_k > 1:
            yield Limit("share_k", "split_k already divides every tile along k")
        if (rows := products * self.block_n) not in ROWS_OF_B:
            yield Limit("block_n", f"that makes {rows} rows of B in all, not one of {ROWS_OF_B}")
        if self.block_m % self.step_m:
            yield Limit("step_m", f"it must divide block_m, which is {self.block_m}")
        if self.own_steps and not self.widening_warps:
            yield Limit("own_steps", "widening_warps is 0")
        if self.widening_warps and self.wide_stages > self.stages:
            yield Limit("wide_stages", f"there are only {self.stages} stages")
        yield from self._register_limits(products)
        yield from super().broken_limits(target)

    def _register_limits(self, products: int) -> Iterator[Limit]:
        consumer_warps = self.consumer_warps(products)
        warps = consumer_warps + self.widening_warps + 4
        at_launch = registers_per_thread(warps)
        if self.block_m // 2 + 30 > at_launch:
            yield Limit(
                "block_m", f"ptxas wants one wgmma to fit the {at_launch} registers at launch"
            )
        # A consumer thread gets what the other warps give up. The rest of the sum is what ptxas
        # needs for dequantised weights, packed ones and addresses.
        left = (
            warps * at_launch - 4 * _PRODUCER_REGISTERS - self.widening_warps * _DEQUANT_REGISTERS
        )
        available = left // consumer_warps // 8 * 8
        wgmmas = products * self.block_n // (16 * consumer_warps)
        if (needed := wgmmas * self.block_m // 2 + 8 * self.batch + 24) > available:
            yield Limit(
                "block_m", f"a consumer thread needs {needed} registers, and has {available}"
            )

    def space(self, target: Target, shape: Shape) -> Space:
        m, products = shape.extents["m"], target.board.products
        heights = [size for size in (32, 64, 112, 128, 256) if size < 2 * m]
        return Space(
            tiling={
                "block_m": (round_up(m, 16),) if m <= 32 else heights,
                "block_n": [rows // products for rows in ROWS_OF_B],
                "widening_warps": (0, self.widening_warps or 4),
                "own_steps": (0, self.own_steps or 3),
                "split_k": (1, 2, 3),
                "share_k": (1, 4, 8),
            },
            details={
                "step_m": (self.block_m, 64, 32, 16),
                "own_steps": (self.own_steps + 1, self.own_steps - 1) if self.own_steps else (),
                "block_k": (128, 256),
                "widening_warps": (4, 8),
                "cache_b": CACHE_HINTS[:2],
                "stages": (self.stages + 1, self.stages - 1),
                "wide_stages": (4, 3, 2) if self.widening_warps else (),
                "batch": (2, 4),
                "max_groups": (len(shape.groups),),
            },
        )

    def estimate(self, target: Target, shape: Shape) -> float:
        """Cycles, fitted to times on an H100."""
        rows = target.board.products * self.block_n
        dequantising = 0 if self.copies_tokens else _TOKEN_CYCLES[target.board.format]
        tiles, work, copying = 0, 0.0, 0.0
        if self.copies_tokens:
            elements = sum(m * k for m, _, k in shape.groups)
            copying = 1500 + elements / 700 if self.own_steps else 5000 + elements / 1500
        for m, n, k in shape.groups:
            count = ceil(m / self.block_m)
            tokens = round_up(ceil(m / max(count, 1)), self.step_m)
            tiles += (count := count * ceil(n / self.block_n))
            multiplying = rows * tokens / 32
            step = max(1.04 * multiplying, 0.8 * multiplying + 1.1 * rows + dequantising * tokens)
            work += count * (k / 64 / self.split_k * step + rows * tokens / 12)
        workers = usable_sms(target.gpu, self.split_k) // self.split_k
        sums = rows * min(self.block_m, shape.extents["m"])
        if self.share_k > 1:
            return copying + work / min(workers, tiles * self.share_k) + 0.2 * sums + 1500
        # Cuts between tokens win back part of an incomplete wave.
        uneven = work * ceil(tiles / workers) / max(tiles, 1)
        return copying + (3 * uneven + work / workers) / 4 + 0.2 * sums * (1 - 1 / self.split_k)
