// Codes times their scales become fp16 in registers, without rounding.

// Widened values are 2^-7 of the true ones: the largest, 6 x 448, still fits, and so does the
// last bit of the smallest. The epilogue multiplies each product by this.
constexpr float kWidenedUnit = kUnpackedUnit * 128;
constexpr float kUndoWidening = 1 / (kWidenedUnit * kWidenedUnit);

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
    const uint32_t scale = __byte_perm(both, 0, word < 2 ? 0x1010 : 0x3232);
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
