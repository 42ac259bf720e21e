@triton.jit
def _convert_in_hardware(pairs, scales):
    """Two bf16 values, divided by their E8M0 scale, as two E2M1 codes in a byte."""
    # The instruction reads only the exponent of its scale, and writes only byte 0 of its result.
    codes = tl.inline_asm_elementwise(
        "v_cvt_scalef32_pk_fp4_bf16 $0, $1, $2",
        "=v,v,v",
        [pairs, scales << 23],
        dtype=tl.uint32,
        is_pure=True,
        pack=1,
    )
    return codes.to(tl.uint8)
