@triton.jit
def _nearest_code(bits, inverse_scale):
    magnitude = tl.minimum(tl.abs(bits.to(tl.float32, bitcast=True)) * inverse_scale, 6.0)
    # From 1 up, E2M1 is a float with one bit of mantissa, and below 1 it keeps the spacing of 0.5.
    # Adding a power of two whose last place is that spacing rounds to nearest even, and leaves the
    # number of spacings in the low bits.
    exponent = tl.maximum(magnitude.to(tl.uint32, bitcast=True) >> 23, 127)
    rounded = magnitude + ((exponent + 22) << 23).to(tl.float32, bitcast=True)
    code = (rounded.to(tl.uint32, bitcast=True) & 7) + 2 * (exponent - 127)
    return code | (bits >> 31 << 3)


@triton.jit
def _convert_in_software(pairs, scales):
    """Two bf16 values, divided by their E8M0 scale, as two E2M1 codes in a byte."""
    subnormal: tl.constexpr = 1 << 22  # 2^-127, the inverse of the largest scale
    inverse_scale = tl.maximum((254 - scales) << 23, subnormal).to(tl.float32, bitcast=True)
    even = _nearest_code(pairs << 16, inverse_scale)
    odd = _nearest_code(pairs >> 16 << 16, inverse_scale)
    return (even | (odd << 4)).to(tl.uint8)
