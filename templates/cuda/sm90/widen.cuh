// Hopper has no FP4 tensor cores, so codes and scales become fp16 in registers, without rounding.

// Widened values are 2^-7 of the true ones: the largest, 6 x 448, still fits, and so does the
// last bit of the smallest. The epilogue multiplies each product by this.
constexpr float kUndoWidening = 1 << 14;

// With its sign in bit 15 and its other bits in 11 to 9, a code is an fp16 of 2^-14 its value.
//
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

DEVICE uint32_t mul_f16x2(uint32_t a, uint32_t b) {
  uint32_t product;
  asm("mul.f16x2 %0, %1, %2;" : "=r"(product) : "r"(a), "r"(b));
  return product;
}

// Free of charge: half2 instructions can read either half of a register twice.
DEVICE uint32_t broadcast_low(uint32_t halves) {
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {low, low}; }" : "+r"(halves));
  return halves;
}

DEVICE uint32_t broadcast_high(uint32_t halves) {
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {high, high}; }" : "+r"(halves));
  return halves;
}

// A chunk is 128 elements of k, and an octet is eight rows of one. Four threads share each row.
// Each takes two whole blocks, so that it converts a scale once for 16 codes.
constexpr int kChunkK = 128;

struct Octet {
  static constexpr int kWords = 4;

  uint32_t codes[kWords];
  uint32_t scales;

  DEVICE void load(uint32_t codes_address, uint32_t scales_address) {
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(codes[0]), "=r"(codes[1]), "=r"(codes[2]), "=r"(codes[3])
                 : "r"(codes_address)
                 : "memory");
    asm volatile("ld.shared.u16 %0, [%1];" : "=r"(scales) : "r"(scales_address) : "memory");
  }

  DEVICE void widen_word(int word, uint32_t (&halves)[4]) const {
    constexpr uint32_t kTimes128 = 0x58005800;
    const uint32_t both = mul_f16x2(cvt_f16x2_e4m3x2(scales), kTimes128);
    const uint32_t scale = word < 2 ? broadcast_low(both) : broadcast_high(both);
    unpack(codes[word], halves);
    for (uint32_t& pair : halves) pair = mul_f16x2(pair, scale);
  }
};

// This thread's part of an octet, as offsets into a stage. Where a stage has two chunks, they
// alternate in 16-byte units, and the second is at `codes ^ 16` and `scales + 2`.
template <class Side>
struct OctetPlace {
  DEVICE static uint32_t unit() { return lane_index() % 4 * (Side::kRowBytes / 64); }

  DEVICE static uint32_t codes(int row) {
    return swizzled<Side::kRowBytes>(row + lane_index() / 4, unit());
  }

  DEVICE static uint32_t scales(uint32_t row) {
    return row / kAtomRows * Side::kBlockBytes + offset_in_atom(row) +
           offset_in_atom(lane_index() / 4) + unit() / 2 * kAtomBytes + unit() % 2 * 2;
  }
};
