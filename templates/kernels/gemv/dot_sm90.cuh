#pragma once

#include "piece.cuh"

// Hopper cannot convert FP4, so it multiplies a block of 16 codes in bytes: twice a code's value is
// a whole number, and one instruction looks up four.

namespace fp4::gemv {

// Twice the value of each positive code among the low four, and zero for each negative one. For a
// nibble with its top bit set, prmt gives the sign of the table's entry.
DEVICE uint32_t positive_parts(uint32_t codes) {
  // threadIdx.y is zero, and stops ptxas setting up the constant anew for every use.
  const uint32_t low = 0x03020100 + threadIdx.y;
  uint32_t bytes;
  asm("prmt.b32 %0, %1, 0x0C080604, %2;" : "=r"(bytes) : "r"(low), "r"(codes));
  return bytes;
}

// Four codes are their positive parts less their negative ones.
struct Parts {
  uint32_t positive, negative;

  DEVICE Parts(const uint32_t* words, int index) {
    const uint32_t word = words[index / 2], shift = index % 2 * 16;
    positive = positive_parts(word >> shift);
    negative = positive_parts((word ^ 0x88888888) >> shift);
  }
};

class Dp4aDot {
 public:
  static constexpr float kUnit = 0.25;  // of `dot`

  DEVICE explicit Dp4aDot(const uint32_t* words) {
    constexpr uint32_t kNoBorrow = 0x80808080;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Parts parts(words, i);
      bytes_[i] = (parts.positive + kNoBorrow - parts.negative) ^ kNoBorrow;
    }
  }

  // With a block of the matrix, and times its scale.
  DEVICE float dot(const uint32_t* words, uint16_t scale) const {
    // Floats around this one are whole numbers with consecutive bits, which saves converting.
    const int origin = __float_as_int(1.5f * (1 << 23));
    int positive = origin, negative = origin;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Parts parts(words, i);
      positive = __dp4a(int(parts.positive), bytes_[i], positive);
      negative = __dp4a(int(parts.negative), bytes_[i], negative);
    }
    return (__int_as_float(positive) - __int_as_float(negative)) * cvt_f32_f16(scale);
  }

 private:
  int bytes_[4];
};

}  // namespace fp4::gemv
