#pragma once

#include "../common/stmatrix.cuh"
#include "wgmma.cuh"

// How dequantised operands meet. A chunk is 128 elements of k, and a packed fragment eight rows of
// one. A warp holds it as four words of codes a thread, and a word dequantises to four pairs.
//
// Tokens lie in shared memory, a chunk in two panels of 64 elements. Stored as matrices, their
// pairs land at the same k as the weights' do, so the order within a chunk does not matter.

namespace fp4::sm90 {

constexpr int kChunkK = 128;
constexpr int kWords = 4;
constexpr int kPanelRowBytes = 128;

// A word of a warp's two packed fragments of weights, dequantised.
using WeightWord = uint32_t[2][4];

// `place` is the address of the fragment's rows in the first panel.
template <int PanelBytes, class Packed>
DEVICE void dequantise_into(uint32_t place, Packed fragment) {
  const uint32_t offset = swizzled<kPanelRowBytes>(lane_index() % 8, lane_index() / 8);
  fragment.prepare();
#pragma unroll
  for (int word = 0; word < kWords; ++word) {
    uint32_t pairs[4];
    fragment.dequantise(word, pairs);
    stmatrix_x4<false>(place + (offset ^ word % 2 * 64) + word / 2 * PanelBytes, pairs);
  }
}

// Starts the two wgmmas for one word of a warp's 16 rows.
template <Element Type, int N>
DEVICE void multiply_word(float* acc, const WeightWord& rows, uint64_t panels, int panel_bytes,
                          int word) {
  const auto& [top, bottom] = rows;
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const int offset = word / 2 * panel_bytes + word % 2 * 64 + 16 * i;
    wgmma<Type, N>(acc, {top[i], bottom[i], top[i + 1], bottom[i + 1]}, panels + offset / 16);
  }
}

}  // namespace fp4::sm90
