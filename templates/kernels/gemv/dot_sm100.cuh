#pragma once

#include "piece.cuh"

// Blackwell multiplies a block of 16 codes in half2, converting two codes in one instruction.
//
// Each half sums eight products. That is a multiple of 1/4 up to 288, which fp16 holds exactly.
// The sum of both halves may not fit, nor the product of two scales, so those are taken in fp32.

namespace fp4::gemv {

DEVICE void cvt_f16x2_e2m1x8(uint32_t codes, uint32_t* halves) {
  asm("{ .reg .b8 byte<4>; mov.b32 {byte0, byte1, byte2, byte3}, %4;\n"
      "cvt.rn.f16x2.e2m1x2 %0, byte0; cvt.rn.f16x2.e2m1x2 %1, byte1;\n"
      "cvt.rn.f16x2.e2m1x2 %2, byte2; cvt.rn.f16x2.e2m1x2 %3, byte3; }"
      : "=r"(halves[0]), "=r"(halves[1]), "=r"(halves[2]), "=r"(halves[3])
      : "r"(codes));
}

DEVICE uint32_t fma_f16x2(uint32_t a, uint32_t b, uint32_t c) {
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

DEVICE float fma_f32_f16(uint16_t a, uint16_t b, float c) {
  asm("fma.rn.f32.f16 %0, %1, %2, %0;" : "+f"(c) : "h"(a), "h"(b));
  return c;
}

class Half2Dot {
 public:
  static constexpr float kUnit = 1;  // of `dot`

  DEVICE explicit Half2Dot(const uint32_t* words) {
    cvt_f16x2_e2m1x8(words[0], halves_);
    cvt_f16x2_e2m1x8(words[1], halves_ + 4);
  }

  // With a block of the matrix, and times its scale.
  DEVICE float dot(const uint32_t* words, uint16_t scale) const {
    const Half2Dot row(words);
    uint32_t sums = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) sums = fma_f16x2(row.halves_[i], halves_[i], sums);
    return fma_f32_f16(half_of(sums, 0), scale, fma_f32_f16(half_of(sums, 1), scale, 0));
  }

 private:
  uint32_t halves_[8];
};

}  // namespace fp4::gemv
