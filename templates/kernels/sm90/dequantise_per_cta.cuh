#pragma once

#include "dequantise_tile.cuh"

namespace fp4::sm90 {

// Every CTA dequantises the tokens that it needs, again for each strip.
template <class K>
struct PerCtaDequantiser : DequantiserBase {
  DEVICE void run_dequant_warp(const Arguments<K>&, Shared<K>& shared, int warp) const {
    DequantRing<K> ring;
    shared.queue.for_each_tile([&](Tile tile) { dequantise_tile(shared, tile, warp, ring); });
  }
};

}  // namespace fp4::sm90
