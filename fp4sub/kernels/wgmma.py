"""The Hopper GEMM, in `templates/cuda/sm90`."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import ClassVar

from fp4sub.boards import Target
from fp4sub.kernels import tiled
from fp4sub.kernels.kernel import Limit, Value
from fp4sub.kernels.nvidia import registers_per_thread, round_up

_QUEUE_BYTES = 160


class Wgmma(tiled.TiledGemm, frozen=True, kw_only=True):
    block_k: int = 128
    step_m: int = 16
    wide_stages: int = 2
    math_warps: int = 8
    widening_warps: int = 4
    batch: int = 2
    share_k: int = 1

    name: ClassVar[str] = "wgmma"
    operand_type: ClassVar[str] = "f16"
    sources: ClassVar[tuple[str, ...]] = (
        *tiled.FIRST_SOURCES,
        *tiled.EPILOGUE_SOURCES,
        "cuda/sm90/wgmma.cuh",
        "cuda/sm90/wgmma_sizes.cuh.j2",
        *(
            f"cuda/sm90/{name}.cuh"
            for name in (
                "panels",
                "widen",
                "cut_k",
                "crews",
                "queue",
                "layout",
                "exchange",
                "tokens",
                "math",
                "first_step",
                "gemm",
            )
        ),
        *tiled.LAST_SOURCES,
    )
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "block_m": range(8, 257, 8),
        "block_n": (64, 96, 128, 192, 256),
        "step_m": range(8, 257, 8),
        "wide_stages": range(2, 9),
        "math_warps": (8, 12, 16),
        "widening_warps": (4, 8),
        "batch": (2, 4),
        "share_k": range(1, 17),
        **tiled.TiledGemm.choices,
    }

    @property
    def tile_sizes(self) -> tuple[int, ...]:
        """Every N for which the kernel has a wgmma."""
        return tuple(range(self.step_m, self.block_m + 1, self.step_m))

    @property
    def warps(self) -> int:
        return self.math_warps + self.widening_warps + 4

    @property
    def launch_registers(self) -> int:
        return registers_per_thread(self.warps)

    @property
    def math_registers(self) -> int:
        """What a math thread has, once the other warps have given up theirs."""
        left = self.warps * self.launch_registers - 4 * 32 - self.widening_warps * 48
        return left // self.math_warps // 8 * 8

    def shared_bytes(self, products: int) -> int:
        stage = self._codes_bytes(self.block_m) + self._scales_bytes(self.block_m, self.step_m)
        stage += products * self._codes_bytes(self.block_n)
        stage += products * self._scales_bytes(self.block_n, self.block_n)
        patches = ceil(self.block_m * self.block_n / self.math_warps / 256)
        landing = max(
            min(members, self.share_k - 1) * ceil(patches / members) * products
            for members in range(1, self.share_k + 1)
        )
        operands = self.stages * stage + self.wide_stages * self.block_m * 256
        return round_up(
            max(operands, self.math_warps * landing * tiled.PATCH_BYTES)
            + self._epilogue_bytes(self.math_warps, patches, products)
            + _QUEUE_BYTES
            + 2 * (self.stages + self.wide_stages) * tiled.BARRIER_BYTES,
            16,
        )

    def needs(self, source: str, target: Target) -> bool:
        if source.endswith(("/cut_k.cuh", "/crews.cuh", "/exchange.cuh")):
            return self.share_k > 1
        return self.share_k == 1 or not source.endswith("/cut_tokens.cuh")

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        if self.share_k > 1 and self.split_k > 1:
            yield Limit("share_k", "split_k already divides every tile along k")
        rows = target.board.products * self.block_n / self.math_warps
        if rows not in (16, 32):
            yield Limit("block_n", f"each math warp would take {rows:.3g} rows of B, not 16 or 32")
        if self.block_m % self.step_m:
            yield Limit("step_m", f"it must divide block_m, which is {self.block_m}")
        if self.block_m // 2 + 30 > self.launch_registers:
            reason = f"ptxas wants one wgmma to fit the {self.launch_registers} registers at launch"
            yield Limit("block_m", reason)
        # The sums, two batches of widened weights, and packed weights and addresses.
        registers = int(rows) // 16 * self.block_m // 2 + 8 * self.batch + 24
        if registers > self.math_registers:
            reason = f"a math thread needs {registers} registers, and has {self.math_registers}"
            yield Limit("block_m", reason)
        yield from super().broken_limits(target)
