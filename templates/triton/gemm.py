@triton.jit
def _program(wide: tl.constexpr):
    """Every offset follows from this, so it decides whether they take 64 bits."""
    program = tl.program_id(0)
    if wide:
        program = program.to(tl.int64)
    return program


@triton.jit
def _place(
    program,
    tiles_m: tl.constexpr,
    tiles_n: tl.constexpr,
    splits: tl.constexpr,
    group_m: tl.constexpr,
    chiplets: tl.constexpr,
):
    """The tile and the part of k that a program computes."""
    tiles: tl.constexpr = tiles_m * tiles_n
    if chiplets > 1:
        # The hardware deals programs to the chiplets in turn, and each has its own L2. Renumber
        # them so that a chiplet has a run of neighbours, which share operands.
        chiplet = program % chiplets
        longer_runs = tl.minimum(chiplet, tiles * splits % chiplets)
        program = chiplet * (tiles * splits // chiplets) + longer_runs + program // chiplets
    split = program // tiles if splits > 1 else 0
    tile = program % tiles if splits > 1 else program
    # Go down a band of group_m tiles, then across.
    top = tile // (group_m * tiles_n) * group_m
    height = group_m if tiles_m % group_m == 0 else tl.minimum(tiles_m - top, group_m)
    within = tile % (group_m * tiles_n)
    return top + within % height, within // height, split


@triton.jit
def _gemm(
    a,
    a_scales,  # None, unless A has been quantised already
    b,
    b_scales,
    c,  # bf16 [m, n], or fp32 [splits, m, n]
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    block_m: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
    splits: tl.constexpr,
    steps: tl.constexpr,  # of each split
    ragged: tl.constexpr,  # whether the steps run past k
    group_m: tl.constexpr,
    chiplets: tl.constexpr,
    cache_a: tl.constexpr,
    cache_b: tl.constexpr,
    cache_c: tl.constexpr,
    convert: tl.constexpr,
    wide: tl.constexpr,
):
    tiles_m: tl.constexpr = (m + block_m - 1) // block_m
    tiles_n: tl.constexpr = (n + block_n - 1) // block_n
    tile_m, tile_n, split = _place(_program(wide), tiles_m, tiles_n, splits, group_m, chiplets)

    sums = tl.zeros((block_m, block_n), tl.float32)
    for turn in range(steps):
        step = split * steps + turn
        if a_scales is None:
            x, x_scales = _quantised_tile(
                a, tile_m, step, m, k, block_m, block_k, ragged, cache_a, convert
            )
        else:
            index = step * tiles_m + tile_m
            x = tl.load(_piece(a, index, block_m, block_k // 2), cache_modifier=cache_a)
            x_scales = tl.load(_piece(a_scales, index, block_m, block_k // 32))
        w, w_scales = _shuffled_tile(
            b, b_scales, tile_n, step, n, k, block_n, block_k, ragged, cache_b
        )
        sums = tl.dot_scaled(x, x_scales, "e2m1", w.trans(), w_scales, "e2m1", sums)

    rows = tile_m * block_m + tl.arange(0, block_m)[:, None]
    columns = tile_n * block_n + tl.arange(0, block_n)[None, :]
    whole: tl.constexpr = m % block_m == 0 and n % block_n == 0
    inside = None if whole else (rows < m) & (columns < n)
    pointers = c + (split * m + rows) * n + columns
    tl.store(pointers, sums.to(c.dtype.element_ty), inside, cache_modifier=cache_c)
