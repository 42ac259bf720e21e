#pragma once

#include "../common/mxfp4.cuh"
#include "../gemm/schedule.cuh"
#include "dense_tokens.cuh"

// MXFP4 for the Hopper GEMM: tokens are quantised from bf16, and weights come shuffled.

namespace fp4::sm90 {

// A thread's block of a packed fragment of tokens.
struct Mxfp4Fragment {
  TokenBlock block;

  DEVICE void prepare() { block.quantise(); }
  DEVICE void dequantise(int word, uint32_t (&pairs)[4]) const { block.shuffled(word, pairs); }
};

// Where that block lies in a stage.
template <class K>
struct Mxfp4Place {
  uint32_t offset;

  // The fragment is `row` rows into the tile.
  DEVICE Mxfp4Place(uint32_t, uint32_t row) {
    const uint32_t block = lane_index() % 4;
    offset = block / 2 * K::kPanelBytes +
             swizzled<kPanelRowBytes>(row + lane_index() / 4, block % 2 * 4);
  }

  DEVICE Mxfp4Place() {}

  DEVICE Mxfp4Fragment load(uint32_t panels, uint32_t, int chunk) const {
    const uint32_t first = panels + 2 * chunk * K::kPanelBytes;
    return {TokenBlock::read([&](int i) { return ld_shared_v4(first + (offset ^ 16 * i)); })};
  }
};

// The board shuffles B so that a line of 128 bytes holds one block of eight rows, and the lines of
// a group of 16 rows follow each other. A page of 256 bytes holds the scales of 32 rows by two
// chunks.
template <class K>
struct Mxfp4Weights {
  static constexpr int kLineBytes = 128, kPageBytes = 256;
  static constexpr int kRowGroupBytes = 16 * K::block_k / 2;

  using Codes = uint8_t[K::block_n / 16][kRowGroupBytes];
  using Scales = uint8_t[K::block_n / 32][kPageBytes];

  CUtensorMap codes, scales;

  void encode(const void* codes_address, const void* scales_address, uint64_t n, uint64_t k) {
    const uint64_t lines = k / 16, pages = ceil_div(k, 2 * kChunkK);
    TensorView<3>{CU_TENSOR_MAP_DATA_TYPE_UINT8,
                  CU_TENSOR_MAP_SWIZZLE_128B,
                  {kLineBytes, lines, n / 16},
                  {kLineBytes, lines * kLineBytes},
                  {kLineBytes, kRowGroupBytes / kLineBytes, K::block_n / 16}}
        .encode(codes, codes_address);
    TensorView<3>{CU_TENSOR_MAP_DATA_TYPE_UINT8,
                  CU_TENSOR_MAP_SWIZZLE_NONE,
                  {kPageBytes, pages, (n + 31) / 32},
                  {kPageBytes, pages * kPageBytes},
                  {kPageBytes, 1, K::block_n / 32}}
        .encode(scales, scales_address);
  }

  void move_to(const void* codes_address, const void* scales_address) {
    replace_address(codes, codes_address);
    replace_address(scales, scales_address);
  }

  DEVICE void prefetch() const {
    prefetch_tensormap(codes);
    prefetch_tensormap(scales);
  }

  DEVICE static int bytes(int, int, int) { return sizeof(Codes) + sizeof(Scales); }

  DEVICE void load_codes(Codes& row_groups, uint32_t first_row, int, int step,
                         uint32_t barrier) const {
    tma_load_3d<1>(row_groups, codes, 0, step * (kRowGroupBytes / kLineBytes), first_row / 16,
                   barrier, K::cache_b);
  }

  DEVICE void load_scales(Scales& pages, uint32_t first_row, int, uint32_t step, int,
                          uint32_t barrier) const {
    tma_load_3d<1>(pages, scales, 0, step * K::kChunks / 2, first_row / 32, barrier, K::cache_b);
  }
};

template <class K>
DEVICE void copy_step(const Mxfp4Weights<K>&, const Corner& at, void* row_groups, void* pages) {
  constexpr int kRowGroup = Mxfp4Weights<K>::kRowGroupBytes / 16,
                kPage = Mxfp4Weights<K>::kPageBytes / 16;
  Box{at.codes, at.rows / 16, at.k / 2, at.first_row / 16, at.step * kRowGroup}
      .copy_to<K::block_n / 16, kRowGroup, Mxfp4Weights<K>::kLineBytes>(row_groups);
  Box{at.scales, (at.rows + 31) / 32, (at.k + 255) / 256 * kPage, at.first_row / 32,
      at.step * K::kChunks / 2 * kPage}
      .copy_to<K::block_n / 32, kPage>(pages);
}

// A thread's block in both packed fragments of a consumer warp's weights for one wgmma.
template <class K>
class Mxfp4WeightLoader {
  using Side = Mxfp4Weights<K>;

 public:
  // The warp's weights start `row` rows into the tile.
  DEVICE Mxfp4WeightLoader(const Tile&, uint32_t row) {
    const uint32_t own_row = lane_index() / 4, block = lane_index() % 4;
    for (int i = 0; i < 2; ++i)
      codes_[i] =
          row / 16 * Side::kRowGroupBytes + swizzled<Side::kLineBytes>(2 * block + i, own_row);
    scales_ = row / 32 * Side::kPageBytes + block * 64 + own_row * 4 + row / 16 % 2;
  }

  // `codes` and `scales` are the addresses of a stage's weights.
  DEVICE void load(uint32_t codes, uint32_t scales, int step, int chunk, int wgmma) {
    const int offset = wgmma * Side::kRowGroupBytes + chunk * 8 * Side::kLineBytes;
    const int half_page = (step * K::kChunks + chunk) & 1;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const uint4 words = ld_shared_v4(codes + codes_[i] + offset);
      blocks_[i] = {{words.x, words.y, words.z, words.w},
                    int(ld_shared_u8(scales + scales_ + 2 * half_page + wgmma + 32 * i))};
    }
  }

  template <int Words>
  DEVICE void dequantise(int first_word, WeightWord (&words)[Words]) const {
#pragma unroll
    for (int i = 0; i < 2 * Words; ++i)
      blocks_[i % 2].dequantise(first_word + i / 2, words[i / 2][i % 2]);
    const bool large = max(blocks_[0].scale, blocks_[1].scale) > WeightBlock::kLargestPlainScale;
    if (__builtin_expect(__any_sync(kWholeWarp, large), false)) {
#pragma unroll
      for (int i = 0; i < 2 * Words; ++i) blocks_[i % 2].finish_large(words[i / 2][i % 2]);
    }
  }

 private:
  uint32_t codes_[2], scales_;
  WeightBlock blocks_[2];
};

struct Mxfp4 {
  static constexpr Element kElement = Element::bf16;
  static constexpr float kOutputScale = 1;

  using TokenFragment = Mxfp4Fragment;

  template <class K>
  using Tokens = DenseTokens<K>;

  template <class K>
  using Weights = Mxfp4Weights<K>;

  template <class K>
  using TokenPlace = Mxfp4Place<K>;

  template <class K>
  using WeightLoader = Mxfp4WeightLoader<K>;

  DEVICE static uint32_t cvt_output(float low, float high) { return cvt_bf16x2_f32(low, high); }

  static void skip_tokens(Addresses<1>& at, int64_t elements) {
    at.a = static_cast<const uint16_t*>(at.a) + elements;
  }

  // This thread's block of a chunk of token `row`, straight from global memory.
  DEVICE static TokenFragment fetch_tokens(const Addresses<1>& at, const Extent& extent,
                                           uint32_t row, uint32_t chunk) {
    const uint32_t blocks = uint32_t(extent.k) / kMxBlock, block = 4 * chunk + lane_index() % 4;
    const uint4* quarters = static_cast<const uint4*>(at.a) + 4 * (uint64_t{row} * blocks + block);
    return {
        TokenBlock::read([&](int i) { return block < blocks ? __ldg(quarters + i) : uint4{}; })};
  }
};

}  // namespace fp4::sm90
