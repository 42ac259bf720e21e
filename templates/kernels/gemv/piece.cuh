#pragma once

#include "../common/e4m3.cuh"

// A piece is what one thread loads of a row at a time: `Bytes` of codes, and their scales.

namespace fp4::gemv {

// The matrix is read once, so it bypasses L1. Every CTA reads the vector, so it stays there.
struct Matrix {
  static constexpr char kL1[] = ".L1::no_allocate";
};

struct Vector {
  static constexpr char kL1[] = ".L1::evict_last";
};

// Loads of 32 bytes, which Blackwell alone has, name their policy for L2 in the instruction.
template <CacheHint Hint>
struct Named {
  static constexpr char kL2[] = ".L2::evict_normal";
};

template <>
struct Named<evict_first> {
  static constexpr char kL2[] = ".L2::evict_first";
};

template <>
struct Named<evict_last> {
  static constexpr char kL2[] = ".L2::evict_last";
};

DEVICE float cvt_f32_f16(uint16_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

template <int Bytes>
struct Piece {
  static constexpr int kBlocks = Bytes / 8;  // of 16 codes, or two words

  uint32_t codes[2 * kBlocks];
  uint16_t scales[kBlocks / 2];

  template <class Role, CacheHint Hint>
  DEVICE void load(const void* all_codes, const void* all_scales, uint32_t index) {
    const auto* at = static_cast<const decltype(codes)*>(all_codes) + index;
    const auto* scales_at = static_cast<const decltype(scales)*>(all_scales) + index;
    if constexpr (Bytes == 16) {
      asm volatile("ld.global%6.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
                   : "=r"(codes[0]), "=r"(codes[1]), "=r"(codes[2]), "=r"(codes[3])
                   : "l"(at), "l"(uint64_t{Hint}), "C"(Role::kL1));
      // A warp takes only 64 bytes of scales, so L2 fetches those of the next warps too.
      asm volatile("ld.global%3.L2::cache_hint.L2::256B.b16 %0, [%1], %2;"
                   : "=h"(scales[0])
                   : "l"(scales_at), "l"(uint64_t{Hint}), "C"(Role::kL1));
    } else {
      asm volatile("ld.global%9%10.v8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
                   : "=r"(codes[0]), "=r"(codes[1]), "=r"(codes[2]), "=r"(codes[3]), "=r"(codes[4]),
                     "=r"(codes[5]), "=r"(codes[6]), "=r"(codes[7])
                   : "l"(at), "C"(Role::kL1), "C"(Named<Hint>::kL2));
      asm volatile("ld.global%3.v2.b16 {%0, %1}, [%2];"
                   : "=h"(scales[0]), "=h"(scales[1])
                   : "l"(scales_at), "C"(Role::kL1));
    }
  }

  // In fp16.
  DEVICE uint16_t scale(int block) const {
    return half_of(cvt_f16x2_e4m3x2(scales[block / 2]), block % 2);
  }
};

}  // namespace fp4::gemv
