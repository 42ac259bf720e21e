"""Make torch's CPU tensors the global memory of the emulated B200."""

from functools import cache
from pathlib import Path

import torch

from fp4sub.emulator import build
from fp4sub.emulator.device import device
from fp4sub.extensions.call import Extension

_TORCH = Path(torch.__file__).parent


@cache
def adopt_tensors() -> None:
    """From now on, every tensor that torch allocates is in the emulator's global memory."""
    libraries = _TORCH / "lib"
    allocator = Extension(
        cpp="#include <allocator.cpp>",
        cpp_flags=(f"-I{build.RUNTIME_SOURCES / 'torch'}", "-O1"),
        link_flags=(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lc10", "-ltorch_cpu"),
    )
    device().load(allocator).emu_adopt_tensors()
