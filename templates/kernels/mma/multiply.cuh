#pragma once

#include "weights.cuh"

// Each warp multiplies whole steps by itself, with both operands in registers, so it starts as
// soon as its own have come and meets no other warp until the end.

namespace fp4::mma {

DEVICE void mma_m16n8k16(float* acc, uint4 weights, uint2 tokens) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(tokens.x),
        "r"(tokens.y));
}

template <class K>
using TokenStep = uint32_t[K::kMmasM][WeightBlock::kWords][4];

template <class K, bool LargeScales>
DEVICE void multiply_step(Accumulators<K>& acc, const WeightStep<K>& step,
                          const TokenStep<K>& tokens) {
#pragma unroll
  for (int i = 0; i < WeightBlock::kWords * K::kMmasN; ++i) {
    const int word = i / K::kMmasN, mma_n = i % K::kMmasN;
    uint32_t rows[2][4];
    step.template dequantise<LargeScales>(mma_n, word, rows);
#pragma unroll
    for (int j = 0; j < 2 * K::kMmasM; ++j) {
      const int pair = j / K::kMmasM * 2, mma_m = j % K::kMmasM;
      const uint32_t* own = &tokens[mma_m][word][pair];
      mma_m16n8k16(&acc[mma_n][4 * mma_m],
                   {rows[0][pair], rows[1][pair], rows[0][pair + 1], rows[1][pair + 1]},
                   {own[0], own[1]});
    }
  }
}

template <class K>
DEVICE void multiply(Accumulators<K>& acc, Shared<K>& shared, const Problem& problem,
                     const Tile& tile, uint32_t warp) {
  constexpr int kStride = 4 * K::warps;  // in blocks, from one of the warp's steps to its next
  const auto raw = [&](int stage, int mma_m) {
    return RawFragment<K::kPanelBytes>{shared_address(shared.tokens[warp][stage]) +
                                       mma_m * 8 * 128};
  };
  const Weights<K> weights(problem, tile);
  WeightStep<K> steps[K::stages] = {};
  const auto load = [&](int stage, uint32_t block) {
    if (block < tile.end_block) {
#pragma unroll
      for (int mma_m = 0; mma_m < K::kMmasM; ++mma_m)
        raw(stage, mma_m).start_copy(problem.a, tile.token + 8 * mma_m, block, tile.end_block);
      weights.load(steps[stage], block);
    }
    cp_async_commit_group();
  };

  uint32_t block = tile.first_block + 4 * warp;
#pragma unroll
  for (int stage = 0; stage < K::stages; ++stage) load(stage, block + stage * kStride);
#pragma unroll 1
  while (true) {
#pragma unroll
    for (int stage = 0; stage < K::stages; ++stage, block += kStride) {
      if (block >= tile.end_block) return;
      cp_async_wait_group<K::stages - 1>();
      TokenStep<K> tokens;
#pragma unroll
      for (int mma_m = 0; mma_m < K::kMmasM; ++mma_m) {
        TokenBlock own = raw(stage, mma_m).read();
        own.quantise();
#pragma unroll
        for (int word = 0; word < WeightBlock::kWords; ++word)
          own.shuffled(word, tokens[mma_m][word]);
      }
      if (__any_sync(kWholeWarp, steps[stage].has_large_scales())) {
        multiply_step<K, true>(acc, steps[stage], tokens);
      } else {
        multiply_step<K, false>(acc, steps[stage], tokens);
      }
      load(stage, block + K::stages * kStride);
    }
  }
}

}  // namespace fp4::mma
