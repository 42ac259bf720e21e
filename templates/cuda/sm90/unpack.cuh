// Hopper has no instruction for FP4. But with its sign in bit 15 and its other bits in 11 to 9, a
// code is an fp16 of 2^-14 its value.

constexpr float kUnpackedUnit = 1.0f / (1 << 14);

// Eight codes become four half2, in the order (2 6) (0 4) (3 7) (1 5). Both operands are shuffled
// alike, so the order does not matter to their product. One shift is spelled as a permutation,
// which evens out the work of the integer and multiply-add pipes.
DEVICE void unpack(uint32_t codes, uint32_t (&halves)[4]) {
  constexpr uint32_t kSigns = 0x80808080, kCodeBits = 0x8E008E00;
  const uint32_t even = select_bits<kSigns>(codes << 4, codes << 1),
                 odd = select_bits<kSigns>(codes, codes >> 3);
  halves[0] = even & kCodeBits;
  halves[1] = __byte_perm(even, 0, 0x2104) & kCodeBits;
  halves[2] = odd & kCodeBits;
  halves[3] = odd << 8 & kCodeBits;
}
