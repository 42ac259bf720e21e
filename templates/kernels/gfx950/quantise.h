#pragma once

#include "instructions.h"

// MXFP4 quantisation. Four neighbouring lanes share a block of 32 values, so that a wave's load is
// contiguous.

namespace fp4::gfx950 {

struct Quantised {
  uint32_t codes;  // of this lane's eight values
  uint32_t scale;  // of the block
};

DEVICE Quantised quantise(u32x4 pairs) {
  // Without their signs, floats are ordered as their bits are.
  u16x2 largest{};
#pragma unroll
  for (int i = 0; i < 4; ++i)
    largest = larger(largest, __builtin_bit_cast(u16x2, pairs[i] & 0x7FFF7FFF));
  const uint32_t magnitude = largest_of_quad(larger<uint16_t>(largest[0], largest[1]));

  // The scale puts the largest magnitude in [3.5, 7): a mantissa from 1.75 carries.
  constexpr uint32_t kTwoExponentsLessCarry = (2 << 7) - 0x20;
  uint32_t scale = (larger(magnitude, kTwoExponentsLessCarry) - kTwoExponentsLessCarry) >> 7;
  scale += scale == 253;  // the carry reached infinity, for which the board takes its largest scale
  uint32_t codes = convert_pair<0>(pairs[0], pairs[0], scale);  // every byte is replaced
  codes = convert_pair<1>(codes, pairs[1], scale);
  codes = convert_pair<2>(codes, pairs[2], scale);
  return {convert_pair<3>(codes, pairs[3], scale), scale};
}

}  // namespace fp4::gfx950
