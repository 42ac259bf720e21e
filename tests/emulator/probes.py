"""Small programs whose output is the same on Hopper and Blackwell, and their inputs."""

import random
import struct
from pathlib import Path
from typing import NamedTuple

from fp4sub.extensions.call import Extension

KERNELS = Path(__file__).with_name("kernels")
SHARED_BYTES = 8192
UINT8, UINT16, UINT32, UINT64 = 0, 1, 2, 4  # as in CUtensorMapDataType
ELEMENT_BYTES = {UINT8: 1, UINT16: 2, UINT32: 4, UINT64: 8}
SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}


class Probe(NamedTuple):
    kernel: str
    input: bytes
    output_size: int


def source(name):
    header = (KERNELS / "probe.cuh").read_text()
    return (KERNELS / name).read_text().replace('#include "probe.cuh"', header)


def probe(
    kernel,
    sizes=(1,),
    box=(1,),
    at=(),
    *,
    strides=(),
    steps=(),
    type=UINT8,
    swizzle=0,
    offset=0,
    cluster=1,
    receivers=0,
    patch=False,
):
    """The keywords are the fields of `Copy` in probes.cu."""

    def padded(values, length, filler):
        return [*values, *[filler] * length][:length]

    steps = padded(steps, 3, 1)
    size = ELEMENT_BYTES[type]
    for side, step in zip(box, steps, strict=False):
        size *= -(-side // max(step, 1))
    settings = [
        *(type, SWIZZLES[swizzle], len(sizes), *padded(sizes, 3, 1), *padded(strides, 2, 0)),
        *(*padded(box, 3, 1), *steps, *padded(at, 3, 0), offset, size, cluster, receivers, patch),
    ]
    data = struct.pack("64i", *padded(settings, 64, 0)) + random.Random(1).randbytes(1 << 16)
    return Probe(kernel, data, 1 if kernel == "encode" else SHARED_BYTES * cluster)


def swizzled(kernel, width, at=(0, 0), **others):
    return probe(kernel, (256, 30), (width, 24), at, strides=(272,), swizzle=width, **others)


def k_steps(width):
    """The way in which our kernels see an operand: the last axis runs along the first."""
    strides = 4 * width, width
    return probe("load", (width, 20, 4), (width, 32, 1), (0, 8, 2), strides=strides, swizzle=width)


PROBES = {
    **{f"load swizzled by {width}": swizzled("load", width, (64, 3)) for width in (32, 64, 128)},
    **{f"store swizzled by {width}": swizzled("store", width, (64, 3)) for width in (32, 64, 128)},
    **{f"load k steps of {width} bytes": k_steps(width) for width in (64, 128)},
    "load swizzled from the middle of a pattern": swizzled("load", 128, offset=384),
    "load swizzled past both ends": swizzled("load", 128, (192, 20)),
    "load swizzled from before both starts": swizzled("load", 64, (-32, -5)),
    "load wholly out of range": swizzled("load", 64, (0, 40)),
    "load past an end within a chunk": probe("load", (37, 5), (48, 8), strides=(64,)),
    "load a deep box": probe(
        "load", (40, 6, 5), (16, 4, 3), (8, 3, 3), strides=(96, 1024), type=UINT16
    ),
    "load every third row": probe("load", (64, 40), (32, 16), (0, 1), strides=(64,), steps=(1, 3)),
    "load words past the end": probe("load", (300,), (256,), (128,), type=UINT64),
    "load through a patched map": swizzled("load", 128, (192, 20), patch=True),
    "store past both ends": swizzled("store", 128, (192, 20)),
    "add to global memory": probe("add", (24, 9), (16, 8), (12, 4), strides=(128,), type=UINT32),
    "multicast to a pair": probe(
        "load", (300,), (128,), (64,), type=UINT64, cluster=2, receivers=3
    ),
    "multicast to others of four": swizzled("load", 128, cluster=4, receivers=0b0101),
    "cluster memory of 2": probe("cluster", cluster=2),
    "cluster memory of 3": probe("cluster", cluster=3),
    "cluster memory of 8": probe("cluster", cluster=8),
    "matrices": probe("matrices"),
    "warps": probe("warps"),
    "encode a box larger than the tensor": probe("encode", (16, 2), (64, 256), strides=(16,)),
    "encode overlapping rows": probe("encode", (64, 4), (16, 4), strides=(16,)),
    "encode a size of 0": probe("encode", (16, 0), (16, 1), strides=(16,)),
    "encode a box of 257": probe("encode", (16, 400), (16, 257), strides=(16,)),
    "encode rows of 24 bytes": probe("encode", (64, 4), (24, 4), strides=(64,)),
    "encode a stride of 72": probe("encode", (64, 4), (16, 4), strides=(72,)),
    "encode a step of 9": probe("encode", (64, 40), (16, 18), strides=(64,), steps=(1, 9)),
    "encode rows wider than the swizzle": probe("encode", (256,), (128,), swizzle=64),
    "encode rows narrower than the swizzle": probe("encode", (256,), (32,), swizzle=64),
    "encode a misaligned address": probe("encode", (64,), (16,), offset=8),
}


def extension(source):
    return Extension(source, arch_list="10.0a")
