"""The work of the kernels that launch one CTA for each tile."""

from math import ceil

from fp4sub.boards import Shape, Target
from fp4sub.explain.work import Footprint, Work, even_pass, in_range, refuse_too_many
from fp4sub.kernels.gemv import Gemv
from fp4sub.kernels.hip_gemm import HipGemm
from fp4sub.kernels.mma import Mma
from fp4sub.kernels.nvidia import round_up
from fp4sub.kernels.triton_gemm import TritonGemm

_MXFP4_STEP = 128
_MFMA_ROWS = 16


def gemv(config: Gemv, target: Target, shape: Shape) -> Footprint:
    """Each team loads its rows and the vector."""
    ((m, _, k),) = shape.groups
    refuse_too_many(ctas := ceil(m / config.block_m) * shape.l)
    rows = config.block_m + config.warps // config.split_k
    work = Work(round(rows * k * target.board.a_bytes), tiles=1)
    return Footprint([[work] * ctas])


def mxfp4(config: HipGemm | TritonGemm | Mma, target: Target, shape: Shape) -> Footprint:
    """Each row in range is counted once for each tile that needs it."""
    ((m, n, k),) = shape.groups
    board, sms = target.board, target.gpu.multiprocessors
    slices = 1 if isinstance(config, HipGemm) else config.split_k  # HIP splits inside a workgroup
    if isinstance(config, Mma):
        slices = config.slices(target, shape)
    refuse_too_many(ceil(m / config.block_m) * ceil(n / config.block_n) * slices)
    step = config.block_k if isinstance(config, TritonGemm) else _MXFP4_STEP
    bounds = [
        min(ceil(k / step / slices) * part, ceil(k / step)) * step for part in range(slices + 1)
    ]
    height = config.block_m
    if not isinstance(config, Mma):
        height = round_up(height, _MFMA_ROWS)
    packed_before = isinstance(config, TritonGemm) and config.quantise == "separate"
    a_bytes = board.b_bytes if packed_before else board.a_bytes

    def tile(token: int, weight: int, start: int, end: int) -> Work:
        row = in_range(token, config.block_m, m) * a_bytes
        row += in_range(weight, config.block_n, n) * board.b_bytes
        flops = 2 * height * config.block_n * (end - start)
        return Work(round(row * in_range(start, end - start, k)), flops, tiles=1)

    gemm = [
        tile(token, weight, *bounds[part : part + 2])
        for weight in range(0, n, config.block_n)
        for token in range(0, m, config.block_m)
        for part in range(slices)
    ]
    if isinstance(config, TritonGemm):
        before = [even_pass(m * k * board.a_bytes, sms)] * packed_before
        after = [even_pass(m * n * 4 * slices, sms)] * (slices > 1)
        return Footprint([*before, gemm, *after])
    return Footprint([gemm], cluster_size=slices)
