"""What the kernels of mxfp4-mm share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

from fp4sub.boards import Shape, Target
from fp4sub.kernels.kernel import Kernel, Value

# Of the MI355X.
LANES = 64
MAX_LDS_BYTES = 160 * 1024

# Triton's cache modifiers, which the HIP kernel turns into the same bits.
LOAD_CACHES = ("default", "cg", "cv")
STORE_CACHES = ("default", "cs", "wt")


@dataclass(frozen=True, kw_only=True)
class Mxfp4Gemm(Kernel):
    block_m: int
    block_n: int
    group_m: int = 1
    remap_chiplets: bool = False
    cache_a: str = "default"
    cache_b: str = "cg"
    cache_c: str = "default"

    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "group_m": range(1, 65),
        "remap_chiplets": (True, False),
        "cache_a": LOAD_CACHES,
        "cache_b": LOAD_CACHES,
        "cache_c": STORE_CACHES,
    }

    def tiles(self, shape: Shape) -> int:
        ((m, n, _),) = shape.groups
        return ceil(m / self.block_m) * ceil(n / self.block_n)

    def busiest_bytes(self, target: Target, shape: Shape, splits: int = 1) -> float:
        """What the busiest CU loads. At these sizes that takes the time, not the sums."""
        ((m, _, k),), board = shape.groups, target.board
        rounds = ceil(self.tiles(shape) * splits / target.gpu.multiprocessors)
        per_k = min(m, self.block_m) * board.a_bytes + self.block_n * board.b_bytes
        return rounds * per_k * k / splits

    def heights(self, shape: Shape, heights: Sequence[int]) -> list[int]:
        """The three of `heights` nearest to block_m, leaving out those far taller than A."""
        covering = next((each for each in heights if each >= shape.extents["m"]), heights[-1])
        useful = [each for each in heights if each <= max(covering, 16)]
        return sorted(useful, key=lambda each: max(each / self.block_m, self.block_m / each))[:3]

    def placements(self, shape: Shape) -> dict[str, Sequence[Value]]:
        """The tuner's details that decide where operands are cached."""
        return {
            "cache_b": ("default", "cg"),
            "remap_chiplets": (True, False),
            "group_m": (1, ceil(shape.extents["m"] / self.block_m)),
            "cache_c": ("default", "wt"),
        }


def even_splits(steps: int, most: int) -> list[int]:
    """The numbers of parts, up to `most`, that share `steps` equally."""
    return [parts for parts in range(1, most + 1) if steps % parts == 0]
