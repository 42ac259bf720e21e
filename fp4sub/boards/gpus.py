"""The three architectures, and the names by which runners and users know them."""

from typing import NamedTuple

from fp4sub.errors import InputError, unknown


class Gpu(NamedTuple):
    """One architecture. Its name is also its section in a table."""

    name: str
    arch: str
    multiprocessors: int
    flops: float  # per second, sustained, on the path that FP4 operands take
    bandwidth: float  # bytes per second, sustained
    launch_seconds: float  # a trivial kernel among others back to back; 0 where unmeasured


# H100: measured, with fp16 products. B200: the peaks that gau-nernst/gpu-mode-kernels measured.
# MI355X: AMD's datasheet.
H100 = Gpu("H100", "sm_90a", 132, 800e12, 3.0e12, 1.2e-6)
B200 = Gpu("B200", "sm_100a", 148, 5800e12, 5.9e12, 0)
MI355X = Gpu("MI355X", "gfx950", 256, 10100e12, 8.0e12, 0)

# NVIDIA is the service's name for its on-premises B200.
GPUS = {"B200": B200, "NVIDIA": B200, "MI355X": MI355X, "H100": H100, "H200": H100}


def gpu_name(text: str) -> str:
    """The key of `GPUS` that `text` spells, in any letter case."""
    name = text.strip().upper()
    if name not in GPUS:
        raise InputError(unknown("GPU", text, GPUS))
    return name
