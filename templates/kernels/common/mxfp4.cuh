#pragma once

#include "select_bits.cuh"

// MXFP4 values in bf16, where a code times its scale is exact. A pair is passed as its 32 bits.

namespace fp4 {

constexpr int kMxBlock = 32;  // the elements that share a scale
constexpr uint32_t kBothHalves = 0x00010001;
constexpr uint32_t kExponentBits = 0x7F80;

// 2^(exponent - 127), twice.
DEVICE uint32_t power_of_two(uint32_t exponent) { return exponent * (kBothHalves << 7); }

DEVICE uint32_t mul_bf16x2(uint32_t a, uint32_t b) {
  asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

DEVICE uint32_t fma_bf16x2(uint32_t a, uint32_t b, uint32_t c) {
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// The larger magnitudes, each with the product of the two signs.
DEVICE uint32_t max_abs_bf16x2(uint32_t a, uint32_t b) {
  asm("max.xorsign.abs.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

DEVICE uint32_t cvt_bf16x2_f32(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// One block of A.
struct TokenBlock {
  static constexpr int kPairs = kMxBlock / 2;

  uint32_t pairs[kPairs];

  template <class Load>
  DEVICE static TokenBlock read(Load quarter) {
    TokenBlock block;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint4 words = quarter(i);
      uint32_t* pairs = &block.pairs[4 * i];
      pairs[0] = words.x, pairs[1] = words.y, pairs[2] = words.z, pairs[3] = words.w;
    }
    return block;
  }

  // Rounds each value to the nearest code times the block's scale, a tie to the even code.
  // Run by a whole warp.
  DEVICE void quantise() {
    uint32_t tree[kMxBlock - 1];  // the pairs, then the larger of each two
#pragma unroll
    for (int i = 0; i < kMxBlock - 1; ++i) {
      const int below = 2 * i - kMxBlock;
      tree[i] = below < 0 ? pairs[i] : max_abs_bf16x2(tree[below], tree[below + 1]);
    }
    uint32_t largest = tree[kMxBlock - 2];
    largest = max_abs_bf16x2(largest, largest >> 16) & 0x7FFF;

    // The scale is a quarter of the largest value's power of two, rounded up from 1.75, and at
    // least 2^-127. `least` is one and a half times that.
    constexpr int kSmallest = 0x60, kHuge = 120 + 127 << 7, kHeadroom = 16;
    const int least = max(int(largest + 0x20 & kExponentBits) - (2 << 7) + 0x40, kSmallest);
    const bool huge = largest >= kHuge;  // so that the sum below would overflow
    const bool any_huge = __any_sync(kWholeWarp, huge);
    const int shift = huge ? kHeadroom : 0;
    if (any_huge) multiply(power_of_two(127 - shift));
    const uint32_t least_twice = (least - (shift << 7)) * kBothHalves;

    // Around 64 times a value, or 64 times `least` if that is more, bf16 values lie as far apart as
    // the codes around it. So subtracting that does the rounding. At a tie, its last bit is even.
    constexpr uint32_t k64 = 0x4280 * kBothHalves, kMinus64 = 0xC280 * kBothHalves;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      const uint32_t coarse = max_abs_bf16x2(pairs[i], least_twice);
      pairs[i] = fma_bf16x2(coarse, k64, fma_bf16x2(coarse, kMinus64, pairs[i]));
    }
    if (any_huge) multiply(power_of_two(127 + shift));
  }

  // Eight values, in the order in which `dequantise` gives codes.
  DEVICE void shuffled(int word, uint32_t (&out)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint32_t* pair = &pairs[4 * word + i / 2];
      out[i] = __byte_perm(pair[0], pair[2], i % 2 ? 0x7632 : 0x5410);
    }
  }

  DEVICE void multiply(uint32_t factor) {
#pragma unroll
    for (int i = 0; i < kPairs; ++i) pairs[i] = mul_bf16x2(pairs[i], factor);
  }
};

// One block of B.
struct WeightBlock {
  static constexpr int kWords = 4;
  static constexpr int kLargestPlainScale = 128;

  uint32_t codes[kWords];
  int scale;

  // Eight codes become four pairs, in the order (0 4) (1 5) (2 6) (3 7).
  //
  // With its sign in bit 15 and its other bits in 8 to 6, a code is a bf16 of 2^-126 its value.
  // One factor undoes that and applies the scale, as far as kLargestPlainScale.
  DEVICE void dequantise(int word, uint32_t (&out)[4]) const {
    constexpr uint32_t kSigns = 0x8800 * kBothHalves, kCodeBits = 0x81C0 * kBothHalves;
    const uint32_t bits = codes[word];
    const uint32_t merged[] = {select_bits<kSigns>(bits << 8, bits << 2),
                               select_bits<kSigns>(bits, bits >> 6)};
    const uint32_t factor = power_of_two(min(scale, kLargestPlainScale) + 126);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      out[i] = mul_bf16x2(merged[i / 2] << (i % 2 ? 0 : 4) & kCodeBits, factor);
  }

  // Applies the rest of a larger scale.
  DEVICE void finish_large(uint32_t (&pairs)[4]) const {
    const uint32_t factor = power_of_two(max(scale - kLargestPlainScale, 0) + 127);
    for (uint32_t& pair : pairs) pair = mul_bf16x2(pair, factor);
  }
};

}  // namespace fp4
