"""What the kernels of mxfp4-mm share."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from fp4sub.kernels.kernel import Kernel, Value

# Of the MI355X.
LANES = 64
MAX_LDS_BYTES = 160 * 1024

# Triton's cache modifiers, which the HIP kernel turns into the same bits.
LOAD_CACHES = ("default", "cg", "cv")
STORE_CACHES = ("default", "cs", "wt")


class Mxfp4Gemm(Kernel, frozen=True, kw_only=True):
    """`templates/boards/mxfp4_mm.py.j2` says what it takes from a kernel's `launcher`."""

    group_m: int = 1
    remap_chiplets: bool = False
    cache_a: str = "default"
    cache_b: str = "cg"
    cache_c: str = "default"

    launcher: ClassVar[str]
    choices: ClassVar[Mapping[str, Sequence[Value]]] = {
        "group_m": range(1, 65),
        "remap_chiplets": (True, False),
        "cache_a": LOAD_CACHES,
        "cache_b": LOAD_CACHES,
        "cache_c": STORE_CACHES,
    }
