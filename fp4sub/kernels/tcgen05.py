"""The Blackwell GEMM, in `templates/kernels/sm100`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from fp4sub.boards import Board, Shape, Target
from fp4sub.kernels import tiled
from fp4sub.kernels.kernel import CppType, Limit, Space, Value, cpp
from fp4sub.kernels.nvidia import CACHE_HINTS, round_up

LANES = 128
MAX_SET_COLUMNS = 256
SCALE_COLUMNS = 64
TENSOR_COLUMNS = 512


@dataclass(frozen=True, kw_only=True)
class Tcgen05(tiled.TiledGemm):
    swap: bool = True
    cta_group: int = 1
    step_m: int = 0
    scale_stages: int = 0
    gate_lead: int = 0

    name: ClassVar[str] = "tcgen05"
    tiling: ClassVar[CppType] = cpp("sm100::Tiling", "sm100/tiling.cuh")
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        # The scales of the MMA's right operand can be addressed only in steps of 64 rows.
        "block_m": range(64, 257, 64),
        "block_n": range(64, 257, 64),
        "step_m": range(0, 257, 64),
        "swap": (True, False),
        "cta_group": (1, 2),
        "scale_stages": range(17),
        "gate_lead": range(17),
        **tiled.TiledGemm.choices,
    }

    @property
    def cluster_size(self) -> int:
        return self.cta_group * self.split_k

    @property
    def columns(self) -> int:
        """The widest N of an MMA."""
        return self.block_m if self.swap else self.block_n

    @property
    def launcher(self) -> CppType:
        return cpp("sm100::Launcher", "sm100/gemm.cuh")

    def policies(self, target: Target) -> dict[str, CppType]:
        policies = super().policies(target)
        operation, headers = policies["Epilogue"]
        order = "Gated" if target.board.products > 1 else "Direct"
        header = f"sm100/{order.lower()}_epilogue.cuh"
        return policies | {"Epilogue": cpp(f"sm100::{order}<{operation}>", *headers, header)}

    def shared_columns(self, products: int) -> int:
        """The columns of tensor memory that the two sets of accumulators have in common."""
        return max(0, 2 * products * self.columns + SCALE_COLUMNS - TENSOR_COLUMNS)

    def shared_bytes(self, board: Board) -> int:
        products = board.products
        tokens, weights = self.block_m // self.cta_group, self.block_n // self.cta_group
        codes = self._codes_bytes(tokens) + products * self._codes_bytes(weights)
        scales = self._scales_bytes(
            self.block_m if self.swap else tokens, self.step_m or self.block_m
        ) + products * self._scales_bytes(weights if self.swap else self.block_n, self.block_n)
        barriers = 2 * self.stages + 2 * products + (1 if self.shared_columns(products) else 2)
        return round_up(
            self.stages * codes
            + (self.scale_stages or self.stages) * scales
            + self._epilogue_bytes(warps=4, fragments=self.columns // 8)
            + barriers * tiled.BARRIER_BYTES
            + 4,
            16,
        )

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        products = target.board.products
        lanes_key, columns_key = ("block_n", "block_m") if self.swap else ("block_m", "block_n")
        if getattr(self, lanes_key) != LANES * self.cta_group:
            order = "swapped" if self.swap else "unswapped"
            reason = f"{order}, it is the MMA's M, which is {LANES} for each CTA of cta_group"
            yield Limit(lanes_key, reason)
        if products * self.columns > MAX_SET_COLUMNS:
            yield Limit(
                columns_key,
                f"the accumulators need {products * self.columns} columns of tensor memory, and "
                f"{MAX_SET_COLUMNS} is the most that leaves room for the next tile and the scales",
            )
        if self.step_m and self.block_m % self.step_m:
            yield Limit("step_m", f"it must divide block_m, which is {self.block_m}")
        if not self.swap and self.step_m % LANES:
            yield Limit("step_m", f"unswapped, tiles start at multiples of {LANES} rows")
        if self.scale_stages > self.stages:
            yield Limit("scale_stages", f"there are only {self.stages} stages of operands")
        if self.split_k > 1 and products > 1:
            yield Limit(
                "split_k", "the gate is activated early, which needs its finished accumulators"
            )
        if self.gate_lead and products == 1:
            yield Limit("gate_lead", f"{target.board.name} has no gate")
        if self.gate_lead > (self.scale_stages or self.stages):
            yield Limit("gate_lead", "the gate cannot lead by more steps than there are stages")
        yield from super().broken_limits(target)

    def space(self, target: Target, shape: Shape) -> Space:
        return Space(
            tiling={
                "swap": (True, False),
                "cta_group": (1, 2),
                "block_m": (64, 128, 192, 256),
                "block_n": (64, 128, 256),
                "split_k": (1, 2, 4),
            },
            details={
                "stages": (self.stages + 1, self.stages + 2, self.stages - 1),
                "cache_b": CACHE_HINTS[:2],
                "step_m": (0, 64),
                "gate_lead": (0, 1, 2, 4),
                "scale_stages": (0, self.stages - 1),
                "max_ctas": (0, 128),
                "cache_a": CACHE_HINTS,
            },
        )
