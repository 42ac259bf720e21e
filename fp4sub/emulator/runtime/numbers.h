// PTX's types, and the floating-point formats narrower than f32.
// Nothing here branches on a value, so loops over a warp's lanes vectorise.
#pragma once

#include <algorithm>

#include "base.h"

namespace emu {

constexpr u32 kNanBits = 0x7fffffff;  // the one NaN that a GPU makes in f32

enum class Rounding { kNearestEven, kZero, kDown, kUp };

struct Minifloat {
  u32 exponent_bits = 0, mantissa_bits = 0;
  u32 largest = 0;  // the code of the largest finite value
  bool has_infinity = false;

  constexpr u32 sign_bit() const { return exponent_bits + mantissa_bits; }
  // All ones: NaN, or in a format without one, the largest value that NaN turns into.
  constexpr u32 nan() const { return (1u << sign_bit()) - 1; }
  // What to add to an exponent of this format to get that of an f32.
  constexpr u32 rebias() const { return 128 - (1u << (exponent_bits - 1)); }

  float decode(u32 code) const {
    const u32 magnitude = code & nan();
    const u32 normal = (magnitude << (23 - mantissa_bits)) + (rebias() << 23);
    // A subnormal is read with the smallest normal exponent, and loses the implied one after.
    const float implied = std::bit_cast<float>((rebias() + 1) << 23);
    const u32 subnormal = std::bit_cast<u32>(std::bit_cast<float>(normal + (1 << 23)) - implied);
    u32 bits = magnitude >> mantissa_bits ? normal : subnormal;
    bits = magnitude > largest ? kNanBits : bits;
    bits = magnitude == (has_infinity ? largest + 1 : ~0u) ? 0x7f800000 : bits;
    return std::bit_cast<float>(bits | code >> sign_bit() << 31);
  }

  template <Rounding kMode = Rounding::kNearestEven>
  u32 encode(float value, bool saturate = false) const {
    const u32 sign = std::bit_cast<u32>(value) >> 31;
    const u32 bits = std::bit_cast<u32>(value) & 0x7fffffff;
    const u32 exponent = std::max(bits >> 23, 1u);
    const u32 kept_exponent = std::min(exponent, rebias() + 1);
    const u32 unrounded = bits - ((kept_exponent - 1) << 23);
    const u32 dropped = std::min(23 - mantissa_bits + rebias() + 1 - kept_exponent, 30u);

    const u32 below_one = ~(~0u << dropped);
    const bool outwards = kMode == (sign ? Rounding::kDown : Rounding::kUp);
    u32 nudge = outwards ? below_one : 0;
    if (kMode == Rounding::kNearestEven) nudge = below_one / 2 + (unrounded >> dropped & 1);

    const bool overflows = (kMode == Rounding::kNearestEven) | outwards | (bits == 0x7f800000);
    const u32 code = std::min((unrounded + nudge) >> dropped, largest + (overflows & !saturate));
    return bits > 0x7f800000 ? nan() : code | sign << sign_bit();
  }
};

constexpr Minifloat kF16{5, 10, 0x7bff, true};
constexpr Minifloat kBf16{8, 7, 0x7f7f, true};
constexpr Minifloat kE5m2{5, 2, 0x7b, true};
constexpr Minifloat kE4m3{4, 3, 0x7e};
constexpr Minifloat kE3m2{3, 2, 0x1f};
constexpr Minifloat kE2m3{2, 3, 0x1f};
constexpr Minifloat kE2m1{2, 1, 0x7};

inline float decode_ue8m0(u32 code) {
  return std::bit_cast<float>(code == 0xff ? kNanBits : code == 0 ? 1 << 22 : code << 23);
}

struct Type {
  enum Kind { kUnsigned, kSigned, kFloat } kind = kUnsigned;
  int bits = 0;   // of one element
  int count = 1;  // 2 in f16x2
  Minifloat format = {};

  int bytes() const { return bits * count / 8; }
  bool is_narrow_float() const { return kind == kFloat && bits < 32; }

  // Registers hold 64 bits whatever their type. This drops the rest and extends the sign.
  u64 extend(u64 value) const {
    const u64 sign = u64{kind == kSigned} << (bits - 1);
    return ((value & low_bits(bits * count)) ^ sign) - sign;
  }

  bool less(u64 a, u64 b) const {
    const u64 flip = u64{kind != kSigned} << 63;
    return s64(a ^ flip) < s64(b ^ flip);
  }
};

}  // namespace emu
