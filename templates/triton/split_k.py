@triton.jit
def _reduce(
    partials,
    c,
    size: tl.constexpr,
    block: tl.constexpr,
    splits: tl.constexpr,
    cache_c: tl.constexpr,
    wide: tl.constexpr,
):
    """Add the splits' fp32 sums, always in the same order, and round once."""
    offsets = _program(wide) * block + tl.arange(0, block)
    inside = None if size % block == 0 else offsets < size
    sums = tl.load(partials + offsets, inside)
    for _ in tl.static_range(1, splits):
        partials += size
        sums += tl.load(partials + offsets, inside)
    tl.store(c + offsets, sums.to(tl.bfloat16), inside, cache_modifier=cache_c)
