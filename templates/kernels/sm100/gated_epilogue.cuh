#pragma once

#include "epilogue.cuh"
#include "mma.cuh"

namespace fp4::sm100 {

// The epilogue of two products. The gate finishes gate_lead steps early and moves to registers, so
// that the other product's last MMAs hide its activation.
template <class Operation>
struct Gated : Operation {
  template <class K>
  DEVICE static void finish_mainloop(MmaIssuer<K>& mma, const Tile& tile, int first_step) {
    auto ahead = mma.stage();
#pragma unroll 1
    for (int step = first_step; step < tile.steps; ++step) {
      mma.wait_for_operands(ahead);
      mma.template issue<0, 1>(tile, ahead, step);
      ahead.advance();
    }
    mma.commit_product(0);
#pragma unroll 1
    for (int step = first_step; step < tile.steps; ++step) {
      mma.template issue<1, 2>(tile, mma.stage(), step);
      mma.release_stage();
    }
  }

  template <class K, class Writer>
  DEVICE static void store(EpilogueWarp<K>& warp, Writer& writer, const Tile&, int subtiles) {
    constexpr int kSubtiles = K::kColumns / 32;
    constexpr bool kSetsOverlap = TensorMemory<K>::kShared > 0;
    Subtile<K::swap> gates[kSubtiles];
    warp.wait(0);
#pragma unroll
    for (int index = 0; index < kSubtiles; ++index) {
      if (index < subtiles) gates[index] = warp.load(0, index);
    }
    if constexpr (kSetsOverlap) warp.release();
#pragma unroll
    for (int index = 0; index < kSubtiles; ++index) {
      if (index >= subtiles) break;
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        float& gate = gates[index].values[i / 16][i % 16];
        gate = Operation::activate(gate);
        asm volatile("" : "+f"(gate));  // keeps the activation ahead of the wait
      }
    }

    warp.wait(1);
#pragma unroll
    for (int index = 0; index < kSubtiles; ++index) {
      if (index >= subtiles) break;
      auto product = warp.load(1, index);
      if (!kSetsOverlap && index == subtiles - 1) warp.release();
#pragma unroll
      for (int i = 0; i < 32; ++i)
        product.values[i / 16][i % 16] *= gates[index].values[i / 16][i % 16];
#pragma unroll
      for (int i = 0; i < 4; ++i) warp.write(writer, product.fragment(i), index, i);
    }
  }
};

}  // namespace fp4::sm100
