// Hopper has no FP4 tensor cores, so codes and scales become fp16 in registers, without rounding.

// Widened values are 2^-7 of the true ones: the largest, 6 x 448, still fits, and so does the
// last bit of the smallest. The epilogue multiplies each product by this.
constexpr float kUndoWidening = 1 << 14;

// Eight codes become four half2, in the order (2 6) (0 4) (3 7) (1 5). Both operands are shuffled
// alike, so the order does not matter to their product.
//
// With its sign in bit 15 and its other bits in 11 to 9, a code is an fp16 of 2^-14 its value.
DEVICE void widen(uint32_t codes, uint32_t scale, uint32_t (&halves)[4]) {
  constexpr uint32_t kCodeBits = 0x8E008E00;
  // Takes the top bit of each byte from `signs`, and the other seven from `magnitudes`.
  const auto merge = [](uint32_t signs, uint32_t magnitudes) {
    uint32_t bytes;
    asm("lop3.b32 %0, %1, %2, 0x80808080, 0xE4;" : "=r"(bytes) : "r"(signs), "r"(magnitudes));
    return bytes;
  };
  const uint32_t even = merge(codes << 4, codes << 1), odd = merge(codes, codes >> 3);
  halves[0] = mul_f16x2(even & kCodeBits, scale);
  halves[1] = mul_f16x2(even << 8 & kCodeBits, scale);
  halves[2] = mul_f16x2(odd & kCodeBits, scale);
  halves[3] = mul_f16x2(odd << 8 & kCodeBits, scale);
}

// A chunk is 64 elements of k: one atom of scales, or one 128-byte row of widened tokens.
constexpr int kChunkK = kAtomK;

// Eight rows of a chunk, spread over a warp: thread t has word t % 4 of each half of row t / 4.
struct Octet {
  uint32_t codes[2];
  uint32_t scales;  // all four as loaded; after `widen_scales`, a half2 of the thread's two

  DEVICE void load(uint32_t codes_address, uint32_t scales_address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(codes[0]), "=r"(codes[1])
                 : "r"(codes_address)
                 : "memory");
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(scales) : "r"(scales_address) : "memory");
  }

  DEVICE void widen_scales() {
    constexpr uint32_t kTimes128 = 0x58005800;
    const uint32_t own_bytes = lane_index() % 4 < 2 ? 0x20 : 0x31;
    scales = mul_f16x2(cvt_f16x2_e4m3x2(__byte_perm(scales, 0, own_bytes)), kTimes128);
  }

  DEVICE void widen_half(int half, uint32_t (&halves)[4]) const {
    uint32_t scale;
    if (half == 0) {
      asm("{ .reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {l, l}; }"
          : "=r"(scale)
          : "r"(scales));
    } else {
      asm("{ .reg .b16 l, h; mov.b32 {l, h}, %1; mov.b32 %0, {h, h}; }"
          : "=r"(scale)
          : "r"(scales));
    }
    widen(codes[half], scale, halves);
  }
};

// Where TMA's swizzle puts the 16-byte unit `unit` of `row`.
template <int RowBytes>
DEVICE uint32_t swizzled(uint32_t row, uint32_t unit) {
  const uint32_t offset = row * RowBytes + unit * 16;
  return offset ^ (offset >> 3 & (RowBytes - 16));
}

// This thread's offsets for `Octet::load`, given the octet's first row and the first chunk. Later
// chunks are at `codes ^ 32 chunk` and `scales + 512 chunk`.
template <class Side>
DEVICE uint32_t octet_codes(int row) {
  return swizzled<Side::kRowBytes>(row + lane_index() % 8, lane_index() / 8 % 2);
}

template <class Side>
DEVICE uint32_t octet_scales(uint32_t row) {
  return row / kAtomRows * Side::kBlockBytes + offset_in_atom(row) + lane_index() / 4 * 16;
}
