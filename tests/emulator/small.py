"""Run the kernels of kernels/small.cu."""

import ctypes
import struct
from functools import cache

from fp4sub.emulator.device import device
from tests.emulator import probes


@cache
def _library():
    return device().load(probes.extension(probes.source("small.cu")))


def launch(kernel, data=bytes(32_768), *, grid=1, block=32, cluster=1, **running):
    """The `Run`, and the first 1,024 bytes of output."""
    given = struct.pack("3i244x", grid, block, cluster) + data
    output = ctypes.create_string_buffer(1024)
    with device().running(**running) as run:
        _library().probe(kernel.encode(), given, len(given), output, len(output))
    return run, output.raw
