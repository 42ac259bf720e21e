// The loop for few tokens. Each warp multiplies whole steps by itself, with both operands in
// registers, so it starts as soon as its own have come and meets no other warp until the end.

DEVICE void mma_m16n8k16(float* sums, uint4 weights, uint2 tokens) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(tokens.x),
        "r"(tokens.y));
}

template <class K>
struct Loop<K, true, fused> {
  using Shuffled = uint32_t[K::kOctets][WeightBlock::kWords][4];

  DEVICE static void run(Sums<K>& sums, Shared<K>& shared, const Problem& problem, const Tile& tile,
                         uint32_t warp) {
    const Tokens<K> tokens(problem, tile);
    const Weights<K> weights(problem, tile, warp);
    const uint32_t chunk = shared_address(shared.chunks[0]);
    WeightStep<K> steps[K::kOwnSteps] = {};
    const auto load = [&](uint32_t chunk_block, int i) {
      const uint32_t step = i * K::warps_k + warp;
      if (chunk_block + 4 * step < tile.end_block) {
#pragma unroll
        for (int octet = 0; octet < K::kOctets; ++octet)
          tokens.start_copy(chunk, chunk_block, step, octet);
        weights.load(steps[i], chunk_block + 4 * step);
      }
      cp_async_commit_group();
    };
#pragma unroll
    for (int i = 0; i < K::kOwnSteps; ++i) load(tile.first_block, i);

#pragma unroll 1
    for (uint32_t block = tile.first_block;; block += K::kBlocks) {
#pragma unroll
      for (int i = 0; i < K::kOwnSteps; ++i) {
        const uint32_t step = i * K::warps_k + warp;
        if (block + 4 * step >= tile.end_block) return;
        cp_async_wait_group<K::kOwnSteps - 1>();
        Shuffled shuffled;
#pragma unroll
        for (int octet = 0; octet < K::kOctets; ++octet) {
          const TokenBlock own = tokens.quantised(tokens.place(chunk, step, octet));
#pragma unroll
          for (int word = 0; word < WeightBlock::kWords; ++word)
            own.shuffled(word, shuffled[octet][word]);
        }
        if (__any_sync(kWholeWarp, steps[i].has_large_scales())) {
          multiply<true>(sums, steps[i], shuffled);
        } else {
          multiply<false>(sums, steps[i], shuffled);
        }
        load(block + K::kBlocks, i);
      }
    }
  }

  template <bool LargeScales>
  DEVICE static void multiply(Sums<K>& sums, const WeightStep<K>& step, const Shuffled& tokens) {
#pragma unroll
    for (int i = 0; i < WeightBlock::kWords * K::kSlabs; ++i) {
      const int word = i / K::kSlabs, slab = i % K::kSlabs;
      uint32_t rows[2][4];
      step.template widen<LargeScales>(slab, word, rows);
#pragma unroll
      for (int j = 0; j < 2 * K::kOctets; ++j) {
        const int pair = j / K::kOctets * 2, octet = j % K::kOctets;
        const uint32_t* own = &tokens[octet][word][pair];
        mma_m16n8k16(&sums[slab][4 * octet],
                     {rows[0][pair], rows[1][pair], rows[0][pair + 1], rows[1][pair + 1]},
                     {own[0], own[1]});
      }
    }
  }
};
