#pragma once

#include "layout.cuh"

// One warp's weights, which go straight into registers. The board shuffles B so that 16 rows of one
// block are contiguous, and its scales so that 256 bytes hold 32 rows by 8 blocks.

namespace fp4::mma {

template <CacheHint Hint>
DEVICE uint4 ld_global_nc(const uint4* from) {
  uint4 words;
  asm("ld.global.nc.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
      : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
      : "l"(from), "l"(uint64_t{Hint}));
  return words;
}

// A thread's block in two of each MMA's 16 rows. They are adjacent, so that its sums are too.
template <class K>
struct WeightStep {
  WeightBlock blocks[K::kMmasN][2];

  DEVICE bool has_large_scales() const {
    int largest = 0;
#pragma unroll
    for (int i = 0; i < 2 * K::kMmasN; ++i) largest = max(largest, blocks[i / 2][i % 2].scale);
    return largest > WeightBlock::kLargestPlainScale;
  }

  template <bool LargeScales>
  DEVICE void dequantise(int mma_n, int word, uint32_t (&rows)[2][4]) const {
    for (int row = 0; row < 2; ++row) {
      blocks[mma_n][row].dequantise(word, rows[row]);
      if constexpr (LargeScales) blocks[mma_n][row].finish_large(rows[row]);
    }
  }
};

template <class K>
class Weights {
 public:
  // Past the last 16 rows, those are read again and their sums are dropped.
  DEVICE Weights(const Problem& problem, const Tile& tile) : tile_(tile) {
    const uint32_t row = lane_index() / 4 * 2, block = lane_index() % 4;
#pragma unroll
    for (int i = 0; i < K::kMmasN; ++i) {
      const uint32_t mma_n = min(tile.weight / 16 + i, problem.n / 16 - 1);
      codes_[i] = problem.b + ((mma_n * problem.a.blocks + block) * 16 + row);
      scales_[i] = problem.scales + (mma_n / 2 * ((problem.a.blocks + 7) / 8) * 256 + block * 64 +
                                     row * 4 + mma_n % 2);
      asm("" : "+l"(codes_[i]), "+l"(scales_[i]));  // or the loops would work them out again
    }
  }

  // Past the last block, where the tokens are zero, the codes stay as they were.
  DEVICE void load(WeightStep<K>& step, uint32_t first_block) const {
#pragma unroll
    for (int i = 0; i < 2 * K::kMmasN; ++i) {
      const int mma_n = i / 2, row = i % 2;
      WeightBlock& own = step.blocks[mma_n][row];
      if (first_block + lane_index() % 4 < tile_.end_block) {
        const uint4 codes = ld_global_nc<K::cache_b>(codes_[mma_n] + first_block * 16 + row);
        own = {{codes.x, codes.y, codes.z, codes.w},
               __ldg(scales_[mma_n] + (first_block / 8 * 256 + first_block % 8 / 2) + 4 * row)};
      }
    }
  }

 private:
  const Tile& tile_;
  const uint4* codes_[K::kMmasN];
  const uint8_t* scales_[K::kMmasN];
};

}  // namespace fp4::mma
