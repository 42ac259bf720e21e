#pragma once

#include "../common/arithmetic.cuh"
#include "../common/problem.cuh"

// Workers read the copy of A at different places, so one that L2 cannot hold would come from memory
// again for every strip. A taller matrix is multiplied in bands of tokens, with a launch for each.

namespace fp4::sm90 {

constexpr int64_t kBandBytes = 16 << 20;  // measured; L2 also has weights to hold
constexpr int kBandStep = 128;            // at which scales, too, can be cut

// The tokens in each band but the last.
inline int band_tokens(const Extent& extent) {
  const int most = larger<int>(kBandBytes / 2 / extent.k / kBandStep, 1) * kBandStep;
  if (extent.m <= most) return extent.m;
  return round_up(ceil_div(extent.m, ceil_div(extent.m, most)), kBandStep);
}

}  // namespace fp4::sm90
