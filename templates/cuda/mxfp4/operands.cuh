// A thread's share of one chunk of each operand. Past the end of any dimension, the last row or
// block is read again: such rows' sums are dropped, and such blocks get a scale of zero.

DEVICE void load_words(uint32_t* words, const uint4* address) {
  const uint4 loaded = __ldg(address);
  words[0] = loaded.x, words[1] = loaded.y, words[2] = loaded.z, words[3] = loaded.w;
}

// The warps take the chunk's octets of tokens in turn, one step of each at a time.
template <class K>
class Tokens {
  static constexpr int kItems = K::kSteps * K::kOctets;
  static constexpr int kTurns = ceil_div(kItems, K::kWarps);

 public:
  DEVICE Tokens(const Problem& problem, const Tile& tile, uint32_t warp)
      : problem_(problem), tile_(tile), warp_(warp) {}

  DEVICE void load(uint32_t first_block) {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if (!exists(turn)) break;
      const uint32_t token = min(tile_.token + 8 * octet(turn) + lane_index() / 4, problem_.m - 1);
      const uint32_t block = min(first_block + 4 * step(turn) + lane_index() % 4, tile_.last_block);
      const auto& source = problem_.a[token * problem_.blocks + block];
#pragma unroll
      for (int i = 0; i < 4; ++i) load_words(&blocks_[turn].pairs[4 * i], &source[i]);
    }
  }

  DEVICE void quantise_into(uint32_t chunk) {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if (!exists(turn)) break;
      blocks_[turn].quantise();
      __syncwarp();
      const uint32_t panels = chunk + 2 * step(turn) * Shared<K>::kPanelBytes;
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        uint32_t pairs[4];
        blocks_[turn].shuffled(word, pairs);
        store_word(panels + octet(turn) * 1024, Shared<K>::kPanelBytes, word, pairs);
      }
    }
  }

 private:
  DEVICE uint32_t item(int turn) const { return turn * K::kWarps + warp_; }
  DEVICE uint32_t step(int turn) const { return item(turn) / K::kOctets; }
  DEVICE uint32_t octet(int turn) const { return item(turn) % K::kOctets; }
  DEVICE bool exists(int turn) const { return turn < kItems / K::kWarps || item(turn) < kItems; }

  const Problem& problem_;
  const Tile& tile_;
  const uint32_t warp_;
  TokenBlock blocks_[kTurns];
};

// A thread takes two adjacent rows of each of its warp's slabs, so that its sums lie side by side
// in C. The board shuffles B so that 16 rows of one block are contiguous, and its scales so that
// 256 bytes hold 32 rows by 8 blocks.
template <class K>
class Weights {
 public:
  static constexpr int kSteps = K::kSteps / K::warpgroups_k;

  WeightBlock blocks[kSteps][K::kSlabs][2];

  DEVICE Weights(const Problem& problem, const Tile& tile, uint32_t warp)
      : problem_(problem), tile_(tile), warp_(warp) {}

  // Where in the chunk the warpgroup's step number `step` is.
  DEVICE uint32_t place(int step) const { return step * K::warpgroups_k + warp_ / K::kWarpsN; }

  DEVICE void load(uint32_t first_block, int step, int slab) {
    const Source source = locate(first_block, step, slab);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      WeightBlock& own = blocks[step][slab][row];
      load_words(own.codes, source.codes + row);
      own.scale = WeightBlock::kZeroScale;
      if (source.in_range) own.scale = __ldg(source.scales + 4 * row);
    }
  }

  DEVICE void prefetch(uint32_t first_block, int step, int slab) const {
    const Source source = locate(first_block, step, slab);
    asm volatile("prefetch.global.L2 [%0];" ::"l"(source.codes));
    asm volatile("prefetch.global.L2 [%0];" ::"l"(source.scales));
  }

  DEVICE bool has_large_scales() const {
    int largest = 0;
#pragma unroll
    for (int i = 0; i < kSteps * K::kSlabs * 2; ++i)
      largest = max(largest, blocks[i / 2 / K::kSlabs][i / 2 % K::kSlabs][i % 2].scale);
    return largest > WeightBlock::kLargestPlainScale;
  }

 private:
  struct Source {
    const uint4* codes;
    const uint8_t* scales;
    bool in_range;
  };

  DEVICE Source locate(uint32_t first_block, int step, int slab) const {
    const uint32_t wanted = first_block + 4 * place(step) + lane_index() % 4;
    const uint32_t block = min(wanted, tile_.last_block), row = lane_index() / 4 * 2;
    const uint32_t rows =
        min(tile_.weight / 16 + warp_ % K::kWarpsN * K::kSlabs + slab, problem_.n / 16 - 1);
    const uint32_t scale = (rows / 2 * ((problem_.blocks + 7) / 8) + block / 8) * 256 +
                           block % 4 * 64 + row * 4 + block / 4 % 2 * 2 + rows % 2;
    return {problem_.b + ((rows * problem_.blocks + block) * 16 + row), problem_.scales + scale,
            wanted == block};
  }

  const Problem& problem_;
  const Tile& tile_;
  const uint32_t warp_;
};
