// What the loops for many tokens share. Tokens are wgmma's shared operand, a chunk at a time.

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
struct WeightChunk {
  WeightStep<K> steps[K::kOwnSteps];
};

// One warp's part in loading and multiplying chunks.
template <class K>
class Chunks {
 public:
  DEVICE Chunks(Shared<K>& shared, const Problem& problem, const Tile& tile, uint32_t warp)
      : shared_(shared), tokens_(problem, tile), weights_(problem, tile, warp), warp_(warp) {}

  // The warps take a chunk's octets in turn, one step of each at a time.
  template <class Visit>
  DEVICE void for_each_item(Visit visit) const {
    constexpr int kItems = K::kSteps * K::kOctets;
#pragma unroll
    for (int first = 0; first < kItems; first += K::kWarps) {
      const uint32_t item = first + warp_;
      if (first + K::kWarps <= kItems || item < kItems) visit(item / K::kOctets, item % K::kOctets);
    }
  }

  DEVICE uint32_t address(uint32_t buffer) const { return shared_address(shared_.chunks[buffer]); }

  DEVICE void load_tokens(uint32_t buffer, uint32_t block) const {
    for_each_item([&](uint32_t step, uint32_t octet) {
      tokens_.start_copy(address(buffer), block, step, octet);
    });
    cp_async_commit_group();
  }

  DEVICE void load_weights(WeightChunk<K>& chunk, uint32_t block) const {
#pragma unroll
    for (int i = 0; i < K::kOwnSteps; ++i)
      weights_.load(chunk.steps[i], block + 4 * (i * K::warps_k + first_step()));
  }

  // Each word of weights is widened while the tensor cores work on the one before it. `meanwhile`
  // runs after each. The last wgmmas are left running.
  template <bool LargeScales, class Work>
  DEVICE void multiply(Sums<K>& sums, const WeightChunk<K>& chunk, uint32_t buffer,
                       Work meanwhile) {
    const uint32_t panels = descriptor_start(tokens_.place(address(buffer), first_step(), 0));
#pragma unroll
    for (int i = 0; i < K::kOwnSteps * K::kSlabs * WeightBlock::kWords; ++i) {
      const int word = i % WeightBlock::kWords, slab = i / WeightBlock::kWords % K::kSlabs;
      const int step = i / WeightBlock::kWords / K::kSlabs;
      uint32_t widened[2][4];
      if (i > 1 || K::quantise == separate) wgmma_wait_group<1>();
      chunk.steps[step].template widen<LargeScales>(slab, word, widened);
      pin(widened);
      wgmma_fence();
      multiply_word<K::block_m>(sums[slab], widened,
                                panels + step * K::warps_k * 2 * K::kPanelBytes / 16,
                                K::kPanelBytes, word);
      wgmma_commit_group();
      meanwhile(i);
    }
  }

 private:
  DEVICE uint32_t first_step() const { return K::warps_k > 1 ? warp_ / K::warps_n : 0; }

  Shared<K>& shared_;
  const Tokens<K> tokens_;
  const Weights<K> weights_;
  const uint32_t warp_;
};

// The warps quantise a chunk in place, meet, and multiply it while the next is on its way.
template <class K>
struct Loop<K, false, fused> {
  DEVICE static void run(Sums<K>& sums, Shared<K>& shared, const Problem& problem, const Tile& tile,
                         uint32_t warp) {
    Chunks<K> chunks(shared, problem, tile, warp);
    WeightChunk<K> next = {};
    chunks.load_tokens(0, tile.first_block), chunks.load_weights(next, tile.first_block);

#pragma unroll 1
    for (uint32_t block = tile.first_block, buffer = 0; block < tile.end_block; buffer ^= 1) {
      cp_async_wait_group<0>();
      chunks.for_each_item([&](uint32_t step, uint32_t octet) {
        quantise_in_place<K>(Tokens<K>::place(chunks.address(buffer), step, octet));
      });
      fence_proxy_async();

      const WeightChunk<K> own = next;
      bool large_scales = false;
#pragma unroll
      for (int i = 0; i < K::kOwnSteps; ++i) large_scales |= own.steps[i].has_large_scales();
      block += K::kBlocks;
      const auto load_next = [&](int word) {  // once the tensor cores have something to do
        if (word == 1 && block < tile.end_block)
          chunks.load_tokens(buffer ^ 1, block), chunks.load_weights(next, block);
      };
      // The vote tells the compiler that the branch is uniform.
      if (__any_sync(kWholeWarp, __syncthreads_or(large_scales))) {
        chunks.template multiply<true>(sums, own, buffer, load_next), wgmma_wait_group<0>();
      } else {
        chunks.template multiply<false>(sums, own, buffer, load_next), wgmma_wait_group<0>();
      }
      pin(sums);
    }
  }
};
