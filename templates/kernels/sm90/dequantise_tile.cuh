#pragma once

#include "layout.cuh"

// Dequantises tokens from a stage into panels. The warps take a tile's packed fragments in turn.

namespace fp4::sm90 {

// The position of whoever fills the panels.
template <class K>
struct DequantRing {
  Ring<K::stages> stage;
  Ring<K::wide_stages> panels;
  Ring<K::stages> earlier{K::stages - K::wide_stages};  // the stage that last had these panels

  DEVICE void wait_empty(Shared<K>& shared) const { earlier.wait_empty(shared.pipeline.empty); }

  DEVICE void advance() {
    stage.advance();
    panels.advance();
    earlier.advance();
  }
};

template <class K>
DEVICE void dequantise_tile(Shared<K>& shared, const Tile& tile, int warp, DequantRing<K>& ring) {
  using Packed = typename K::Format::TokenFragment;
  constexpr int kStride = 8 * K::widening_warps;
  constexpr int kRounds = ceil_div(K::block_m, kStride), kPacked = kRounds * K::kChunks;
  constexpr bool kAlwaysWhole = K::step_m == K::block_m && K::block_m % kStride == 0;
  constexpr bool kReadsAhead = sizeof(Packed) <= 32;  // two larger ones would spill

  const int rows = kAlwaysWhole ? K::block_m : tile.tokens - 8 * warp;
  typename K::Format::template TokenPlace<K> places[kRounds];
#pragma unroll
  for (int i = 0; i < kRounds; ++i)
    places[i] = {uint32_t(tile.token), uint32_t(8 * warp + i * kStride)};

#pragma unroll 1
  for (int left = tile.steps; left > 0; --left) {
    const uint32_t codes = shared_address(shared.buffers.codes[ring.stage.slot].tokens);
    const uint32_t scales = shared_address(shared.buffers.scales[ring.stage.slot].tokens);
    const uint32_t panels =
        shared_address(shared.panels[ring.panels.slot]) + 8 * warp * kPanelRowBytes;
    const auto load = [&](int i) {
      return places[i / K::kChunks].load(codes, scales, i % K::kChunks);
    };

    ring.stage.wait_full(shared.pipeline.full);
    Packed next = load(0);
    ring.wait_empty(shared);
#pragma unroll
    for (int i = 0; i < kPacked; ++i) {
      const int round = i / K::kChunks, chunk = i % K::kChunks;
      if (round * kStride >= rows) break;
      const Packed fragment = i == 0 || kReadsAhead ? next : load(i);
      if (i + 1 < kPacked && kReadsAhead) next = load(i + 1);
      const int offset = round * kStride * kPanelRowBytes + 2 * chunk * K::kPanelBytes;
      dequantise_into<K::kPanelBytes>(panels + offset, fragment);
    }
    fence_proxy_async();
    shared.dequantised[ring.stage.slot].arrive_as_warp();
    ring.advance();
  }
}

}  // namespace fp4::sm90
