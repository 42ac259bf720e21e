"""The MXFP4 GEMM in `templates/triton`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

from fp4sub.boards import Shape, Target
from fp4sub.boards.gpus import MI355X
from fp4sub.kernels.kernel import Limit, Space, Value
from fp4sub.kernels.mxfp4 import LANES, Mxfp4Gemm, even_splits

MAX_SUMS_PER_LANE = 256
LAUNCH_BYTES = 200_000  # roughly what a CU could load in the time of one more launch
_AMD_ONLY = (
    "remap_chiplets",
    "waves_per_eu",
    "mfma",
    "async_copy",
    "pingpong",
    "buffer_ops",
    "lsr",
)


@dataclass(frozen=True, kw_only=True)
class TritonGemm(Mxfp4Gemm):
    block_m: int = 16
    block_n: int = 128
    block_k: int = 256
    split_k: int = 1
    warps: int = 4
    stages: int = 2
    quantise: str = "fused"
    convert: str = "hardware"
    waves_per_eu: int = 0
    mfma: int = 16
    async_copy: bool = False
    pingpong: bool = False
    buffer_ops: bool = True
    lsr: bool = True  # LLVM's loop strength reduction

    name: ClassVar[str] = "triton"
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        # B's scales come in tiles of 32 rows by 256 values of k, and are padded to 256 rows.
        "block_m": (4, 8, 16, 32, 64, 128, 256),
        "block_n": (32, 64, 128, 256),
        "block_k": (256, 512, 1024),
        "split_k": range(1, 33),
        "warps": (2, 4, 8, 16),  # with one, Triton gives up the scaled MFMA
        "stages": range(1, 9),
        "quantise": ("fused", "separate"),
        "convert": ("hardware", "software"),
        "waves_per_eu": range(9),
        "mfma": (16, 32),
        "async_copy": (True, False),
        "pingpong": (True, False),
        "buffer_ops": (True, False),
        "lsr": (True, False),
        **Mxfp4Gemm.choices,
    }

    def space(self, target: Target, shape: Shape) -> Space:
        steps = ceil(shape.extents["k"] / self.block_k)
        filling = target.gpu.multiprocessors / self.tiles(shape)
        splits = sorted(even_splits(steps, 32), key=lambda parts: abs(parts - filling))
        tiling = {
            "block_m": self.heights(shape, (4, 8, 16, 32, 64, 128)),
            "block_n": (self.block_n, self.block_n // 2, self.block_n * 2),
            "split_k": list(dict.fromkeys((1, *splits[:2]))),
        }
        details = {
            "block_k": (256, 512, 1024),
            # With more stages than steps, the loop is peeled away.
            "stages": (ceil(steps / self.split_k) + 1, self.stages + 1, self.stages - 1),
            "warps": (4, 8, 2),
            "quantise": ("fused", "separate"),
            **self.placements(shape),
            "waves_per_eu": (0, 1, 2),
            "mfma": (16, 32),
            "async_copy": (False, True),
            "lsr": (True, False),
        }
        return Space(tiling, details)

    def estimate(self, target: Target, shape: Shape) -> float:
        more_launches = (self.split_k > 1) + (self.quantise == "separate")
        return self.busiest_bytes(target, shape, self.split_k) + more_launches * LAUNCH_BYTES

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        if target.gpu != MI355X:
            if self.convert == "hardware":
                yield Limit("convert", f"the {target.gpu.name} has no conversion to FP4")
            for key in _AMD_ONLY:
                if self.settings[key] != TritonGemm().settings[key]:
                    yield Limit(key, f"it means nothing on the {target.gpu.name}")
        lanes = self.warps * (LANES if target.gpu == MI355X else 32)
        if (sums := self.block_m * self.block_n // lanes) > MAX_SUMS_PER_LANE:
            reason = f"each lane would hold {sums} sums, and has room for {MAX_SUMS_PER_LANE}"
            yield Limit("warps", reason)
