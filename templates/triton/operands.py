@triton.jit
def _load_rows(starts, offsets, end: tl.constexpr, ragged: tl.constexpr, cache: tl.constexpr):
    """The same `offsets` from each of `starts`. If ragged, those from `end` on read as zero."""
    pointers = starts[:, None] + offsets[None, :]
    if ragged:
        tile = tl.load(pointers, offsets[None, :] < end, other=0, cache_modifier=cache)
    else:
        tile = tl.load(pointers, cache_modifier=cache)
    return tile


@triton.jit
def _clamped_range(first, count: tl.constexpr, end: tl.constexpr):
    """Rows past the end repeat the last one. Their products are never stored, so need no mask."""
    indices = first + tl.arange(0, count)
    if end % count != 0:
        indices = tl.minimum(indices, end - 1)
    return indices


@triton.jit
def _piece(pieces, index, rows: tl.constexpr, columns: tl.constexpr):
    """The pointers to one of many [rows, columns] matrices that lie end to end."""
    starts = pieces + (index * rows + tl.arange(0, rows)) * columns
    return starts[:, None] + tl.arange(0, columns)[None, :]


@triton.jit
def _quantised_tile(
    a,
    tile,
    step,
    m: tl.constexpr,
    k: tl.constexpr,
    block_m: tl.constexpr,
    block_k: tl.constexpr,
    ragged: tl.constexpr,
    cache: tl.constexpr,
    convert: tl.constexpr,
):
    """Codes [block_m, block_k/2] and scales [block_m, block_k/32] of A, read as pairs of bf16."""
    starts = a + _clamped_range(tile * block_m, block_m, m) * (k // 2)
    offsets = step * (block_k // 2) + tl.arange(0, block_k // 2)
    pairs = _load_rows(starts, offsets, k // 2, ragged, cache).reshape(block_m, block_k // 32, 16)
    # Without their signs, floats are ordered as their bits are, and the exponent is the top byte.
    largest = tl.max(tl.maximum(pairs << 1, pairs << 17), axis=2)
    # The scale puts the largest magnitude in [3.5, 7): a mantissa from 1.75 carries.
    scales = tl.maximum((largest + 0x400000) >> 24, 2) - 2
    scales += (scales == 253).to(tl.uint32)  # if it carries to infinity, the board takes 254
    codes = convert(pairs, scales[:, :, None])
    return codes.reshape(block_m, block_k // 2), scales.to(tl.uint8)


@triton.jit
def _shuffled_tile(
    codes,
    scales,
    tile,
    step,
    n: tl.constexpr,
    k: tl.constexpr,
    block_n: tl.constexpr,
    block_k: tl.constexpr,
    ragged: tl.constexpr,
    cache: tl.constexpr,
):
    """Codes [block_n, block_k/2] and scales [block_n, block_k/32] of B.

    Both are read in the order in which they are stored, and put in order in registers:
        codes    [n/16, k/32, 16 rows, 16 bytes]
        scales   [n/32, k/256, 4 blocks, 16 rows, 2 halves of k, 2 halves of the rows]
    """
    padded_k: tl.constexpr = (k + 255) // 256 * 256
    starts = scales + (tile * (block_n // 32) + tl.arange(0, block_n // 32)) * padded_k
    scale_tile = (
        _load_rows(starts, step * block_k + tl.arange(0, block_k), padded_k, ragged, cache)
        .reshape(block_n // 32, block_k // 256, 4, 16, 2, 2)
        .permute(0, 5, 3, 1, 4, 2)
        .reshape(block_n, block_k // 32)
    )
    if k % 256 != 0:  # the padding may be NaN, which zero codes would not cancel
        blocks = step * (block_k // 32) + tl.arange(0, block_k // 32)
        scale_tile = tl.where(blocks[None, :] < k // 32, scale_tile, 0)

    groups = _clamped_range(tile * (block_n // 16), block_n // 16, n // 16)
    offsets = step * (8 * block_k) + tl.arange(0, 8 * block_k)
    code_tile = (
        _load_rows(codes + groups * (8 * k), offsets, 8 * k, ragged, cache)
        .reshape(block_n // 16, block_k // 32, 16, 16)
        .permute(0, 2, 1, 3)
        .reshape(block_n, block_k // 2)
    )
    return code_tile, scale_tile
