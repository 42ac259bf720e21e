// The loop for many tokens. The warps take a chunk's octets in turn and quantise them in place,
// as wgmma's shared operand. While they multiply that chunk, the next is on its way.

template <class K>
DEVICE void quantise_in_place(uint32_t place) {
  const TokenBlock own = Tokens<K>::quantised(place);
#pragma unroll
  for (int word = 0; word < WeightBlock::kWords; ++word) {
    uint32_t pairs[4];
    own.shuffled(word, pairs);
    store_word(place, K::kPanelBytes, word, pairs);
  }
}

template <class K>
struct Loop<K, false> {
  static constexpr int kItems = K::kSteps * K::kOctets;
  static constexpr int kPanelBytes = K::kPanelBytes;
  static constexpr bool kQuantised = K::quantise == separate;

  struct Chunk {
    WeightStep<K> steps[K::kOwnSteps];
  };

  DEVICE static void run(Sums<K>& sums, Shared<K>& shared, const Problem& problem, const Tile& tile,
                         uint32_t warp) {
    const Tokens<K> tokens(problem, tile);
    const Weights<K> weights(problem, tile, warp);
    const uint32_t first_step = K::warps_k > 1 ? warp / K::warps_n : 0;
    Chunk next = {};
    const auto load = [&](uint32_t block, uint32_t chunk) {
      for_each_item(warp, [&](uint32_t step, uint32_t octet) {
        tokens.template start_copy<kQuantised>(chunk, block, step, octet);
      });
      cp_async_commit_group();
#pragma unroll
      for (int i = 0; i < K::kOwnSteps; ++i)
        weights.load(next.steps[i], block + 4 * (i * K::warps_k + first_step));
    };
    load(tile.first_block, shared_address(shared.chunks[0]));

#pragma unroll 1
    for (uint32_t block = tile.first_block, buffer = 0; block < tile.end_block; buffer ^= 1) {
      const uint32_t chunk = shared_address(shared.chunks[buffer]);
      cp_async_wait_group<0>();
      if constexpr (!kQuantised) {
        for_each_item(warp, [&](uint32_t step, uint32_t octet) {
          quantise_in_place<K>(tokens.place(chunk, step, octet));
        });
      }
      fence_proxy_async();

      const Chunk own = next;
      bool large_scales = false;
#pragma unroll
      for (int i = 0; i < K::kOwnSteps; ++i) large_scales |= own.steps[i].has_large_scales();
      // The vote tells the compiler that the branch is uniform.
      large_scales = __any_sync(kWholeWarp, __syncthreads_or(large_scales));
      block += K::kBlocks;
      const auto load_next = [&] {
        if (block < tile.end_block) load(block, shared_address(shared.chunks[buffer ^ 1]));
      };

      const uint32_t panels = descriptor_start(tokens.place(chunk, first_step, 0));
      if (large_scales) {
        multiply<true>(sums, own, panels, load_next);
      } else {
        multiply<false>(sums, own, panels, load_next);
      }
    }
  }

  template <class Visit>
  DEVICE static void for_each_item(uint32_t warp, Visit visit) {
#pragma unroll
    for (int first = 0; first < kItems; first += K::kWarps) {
      const uint32_t item = first + warp;
      if (first + K::kWarps <= kItems || item < kItems) visit(item / K::kOctets, item % K::kOctets);
    }
  }

  // Each word of weights is widened while the tensor cores work on the one before it.
  template <bool LargeScales, class Load>
  DEVICE static void multiply(Sums<K>& sums, const Chunk& chunk, uint32_t panels, Load load_next) {
    uint32_t widened[2][2][4];
#pragma unroll
    for (int i = 0; i < K::kOwnSteps * K::kSlabs * WeightBlock::kWords; ++i) {
      const int word = i % WeightBlock::kWords, slab = i / WeightBlock::kWords % K::kSlabs;
      const int step = i / WeightBlock::kWords / K::kSlabs;
      if (i > 1) wgmma_wait_group<1>();
      chunk.steps[step].template widen<LargeScales>(slab, word, widened[i % 2]);
      pin(widened[i % 2]);
      wgmma_fence();
      multiply_word<K::block_m>(sums[slab], widened[i % 2],
                                panels + step * K::warps_k * 2 * kPanelBytes / 16, kPanelBytes,
                                word);
      wgmma_commit_group();
      if (i == 1) load_next();  // once they have something to do
    }
    wgmma_wait_group<0>();
    pin(sums);
  }
};
