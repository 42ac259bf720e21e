"""A Triton kernel that dequantises a quantised matrix at the speed of memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fp4sub.harness.problems.problem import Quantised

_BLOCKS_PER_PROGRAM = 128


@triton.jit  # type: ignore[untyped-decorator]
def _unpack(
    codes: tl.tensor,
    scales: tl.tensor,
    values: tl.tensor,
    total: int,
    size: tl.constexpr,
    count: tl.constexpr,
) -> None:
    block = tl.program_id(0).to(tl.int64) * count + tl.arange(0, count)[:, None]
    packed = tl.load(codes + block * (size // 2) + tl.arange(0, size // 2), block < total)
    nibbles = tl.interleave(packed & 15, packed >> 4).to(tl.uint16)
    # With these bits, a code is an fp16 of 2^-14 its value.
    tiny = ((nibbles & 8) << 12 | (nibbles & 7) << 9).to(tl.uint16).to(tl.float16, bitcast=True)
    scale = tl.load(scales + block, block < total)
    if scale.dtype == tl.uint8:
        scale = (scale.to(tl.uint32) << 23).to(tl.float32, bitcast=True)
    dequantised = tiny.to(tl.float32) * 16384 * scale.to(tl.float32)
    tl.store(values + block * size + tl.arange(0, size), dequantised, block < total)


def unpack(operand: Quantised, dtype: torch.dtype) -> Tensor:
    codes, scales = operand
    values = codes.new_empty(len(codes), 2 * codes.shape[1], dtype=dtype)
    if scales.dtype == torch.float8_e8m0fnu:  # Triton has no such type
        scales = scales.view(torch.uint8)
    blocks = scales.numel()
    grid = (triton.cdiv(blocks, _BLOCKS_PER_PROGRAM),)
    _unpack[grid](codes, scales, values, blocks, values.numel() // blocks, _BLOCKS_PER_PROGRAM)
    return values
