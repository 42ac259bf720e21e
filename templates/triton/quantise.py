@triton.jit
def _quantise(
    a,
    codes,  # [steps, padded_m, block_k/2]
    scales,  # [steps, padded_m, block_k/32]
    m: tl.constexpr,
    k: tl.constexpr,
    padded_m: tl.constexpr,
    rows: tl.constexpr,
    block_k: tl.constexpr,
    ragged: tl.constexpr,
    convert: tl.constexpr,
    wide: tl.constexpr,
):
    """Quantise A once, so that each of the GEMM's tiles is whole and in one piece."""
    program = _program(wide)
    step, tile = program // (padded_m // rows), program % (padded_m // rows)
    tile = tl.minimum(tile, (m - 1) // rows)  # padding repeats the last rows
    x, x_scales = _quantised_tile(a, tile, step, m, k, rows, block_k, ragged, "", convert)
    tl.store(_piece(codes, program, rows, block_k // 2), x)
    tl.store(_piece(scales, program, rows, block_k // 32), x_scales)
