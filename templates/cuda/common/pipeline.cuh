// The ring through which packed operands reach shared memory, and the thread that fills it.

// A row's four scales for 64 elements of k are one word. The blocked layout keeps those of 128
// rows together in an atom, and the atoms of the same rows follow each other along k.
constexpr int kAtomRows = 128;
constexpr int kAtomK = 64;
constexpr int kAtomBytes = 512;

DEVICE int offset_in_atom(uint32_t row) { return row % 32 * 16 + row % kAtomRows / 32 * 4; }

// A CTA's part in its cluster: split_k slices of k, each worked on by cta_group CTAs.
template <class K>
struct Place {
  static constexpr int kClusterSize = K::cta_group * K::split_k;

  DEVICE static int worker() { return blockIdx.x / kClusterSize; }
  DEVICE static int slice() { return blockIdx.x % kClusterSize / K::cta_group; }
  DEVICE static int half() { return blockIdx.x % K::cta_group; }
  DEVICE static int leader() { return slice() * K::cta_group; }
  DEVICE static uint16_t pair_mask() { return 0b11 << leader(); }
};

// One operand of a tile: `Rows` rows from a multiple of `Step`. The CTAs of a pair hold half of
// the rows each. They need the scales of their own rows for the MMA's left operand, but all the
// scales for its right one, so each loads half of those and multicasts it.
template <class K, int Rows, int Step, bool OnLeft, CacheHint Hint>
struct Operand {
  static constexpr int kRows = round_up(Rows / K::cta_group, 16);
  static constexpr int kRowBytes = K::block_k / 2;  // which is also the width of the swizzle
  static constexpr bool kOwnScales = OnLeft || K::cta_group == 1;
  static constexpr int kScaledRows = kOwnScales ? Rows / K::cta_group : Rows;
  static constexpr int kLatestStart = kAtomRows - smaller(Step & -Step, kAtomRows);
  static constexpr int kBlocks = ceil_div(kLatestStart + kScaledRows, kAtomRows);
  static constexpr int kBlockBytes = K::block_k / kAtomK * kAtomBytes;
  static constexpr int kScaleBoxBytes = kOwnScales ? kBlockBytes : kBlockBytes / 2;

  using Codes = uint8_t[kRows * kRowBytes];
  using Scales = uint8_t[kBlocks][kBlockBytes];

  CUtensorMap codes;
  CUtensorMap scales;  // in words of 8 bytes, since a box has at most 256 elements

  void encode(const void* codes_address, const void* scales_address, uint64_t rows, uint64_t k,
              uint32_t box_rows) {
    const auto swizzle = kRowBytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B;
    TensorView<3>{CU_TENSOR_MAP_DATA_TYPE_UINT8,
                  swizzle,
                  {kRowBytes, rows, k / K::block_k},
                  {k / 2, kRowBytes},
                  {kRowBytes, box_rows, 1}}
        .encode(codes, codes_address);
    const uint64_t words = ceil_div(rows, kAtomRows) * (k / kAtomK) * (kAtomBytes / 8);
    TensorView<1>{CU_TENSOR_MAP_DATA_TYPE_UINT64,
                  CU_TENSOR_MAP_SWIZZLE_NONE,
                  {words},
                  {},
                  {kScaleBoxBytes / 8}}
        .encode(scales, scales_address);
  }

  void move_to(const void* codes_address, const void* scales_address) {
    replace_address(codes, codes_address), replace_address(scales, scales_address);
  }

  DEVICE void prefetch() const { prefetch_tensormap(codes), prefetch_tensormap(scales); }

  // How many blocks of 128 rows hold the scales that a CTA needs for these rows.
  DEVICE static int blocks(uint32_t first_row, int rows) {
    return kBlocks == 1 ? 1 : (first_row % kAtomRows + rows + kAtomRows - 1) / kAtomRows;
  }

  DEVICE void load_codes(Codes& destination, int first_row, int rows, int step,
                         uint32_t barrier) const {
    const int row = first_row + Place<K>::half() * (OnLeft ? Rows : rows) / K::cta_group;
    tma_load_3d<K::cta_group>(destination, codes, 0, row, step, barrier, Hint);
  }

  DEVICE void load_scales(Scales& destination, uint32_t first_row, int rows, int step, int steps,
                          uint32_t barrier) const {
    const int half = Place<K>::half();
    const int first_block = first_row / kAtomRows + (kOwnScales ? half : 0);
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      if (block >= blocks(first_row, rows)) break;
      const int word = ((first_block + block) * steps + step) * (kBlockBytes / 8);
      if constexpr (kOwnScales) {
        tma_load_1d<K::cta_group>(destination[block], scales, word, barrier, Hint);
      } else {
        const int offset = half * kScaleBoxBytes;
        tma_multicast_1d<K::cta_group>(destination[block] + offset, scales, word + offset / 8,
                                       barrier, Place<K>::pair_mask(), Hint);
      }
    }
  }
};

template <class K>
using Tokens = Operand<K, K::block_m, K::kStepM, !K::swap, K::cache_a>;

template <class K>
using Weights = Operand<K, K::block_n, K::block_n, K::swap, K::cache_b>;

// The rows that a CTA loads of a group with m tokens: no more than its tiles can use.
template <class K>
HOST_DEVICE int token_box_rows(int m) {
  const int rows = round_up(smaller(m, K::block_m), 16);
  return smaller(K::swap ? rows / K::cta_group : rows, K::block_m / K::cta_group);
}

// Only workers that share tiles need any memory besides inputs and outputs.
template <class K, bool Needed = (K::share_k > 1)>
struct Workspace {
  void plan(const Schedule<K>&) {}
  void prepare_launch(int) {}
};

// Everything a launch needs travels by value, so nothing is uploaded beforehand.
template <class K>
struct Arguments {
  struct Inputs {
    Tokens<K> tokens;
    Weights<K> weights[K::products];
  };

  Inputs inputs[K::max_groups];
  Addresses<K::products> addresses[K::max_groups];
  Schedule<K> schedule;
  Workspace<K> workspace;

  template <class Visit>
  DEVICE void for_each_tile(Visit visit) const {
    schedule.for_each_tile(Place<K>::worker(), Place<K>::slice(), visit);
  }

  DEVICE void prefetch(int group) const {
    inputs[group].tokens.prefetch();
    for (const auto& weights : inputs[group].weights) weights.prefetch();
  }
};

template <class K>
struct Buffers {
  struct {
    typename Tokens<K>::Codes tokens;
    typename Weights<K>::Codes weights[K::products];
  } codes[K::stages];
  struct {
    typename Tokens<K>::Scales tokens;
    typename Weights<K>::Scales weights[K::products];
  } scales[K::kScaleStages];
};

//   loader -- arrived: one arrival and the bytes of the whole pair, in its leader --> readers
//   loader <-- consumed: as many arrivals as the kernel has readers, in each CTA --- readers
template <class K>
struct Pipeline {
  Barrier arrived[K::stages];
  Barrier consumed[K::stages];

  DEVICE void init(int readers) { init_all(arrived, 1), init_all(consumed, readers); }
};

// One warp of each CTA. It stays whole, so that it can count in uniform registers.
template <class K>
class Loader {
  static constexpr bool kFewerScales = K::kScaleStages < K::stages;

 public:
  DEVICE Loader(const Arguments<K>& arguments, Buffers<K>& buffers, Pipeline<K>& pipeline)
      : arguments_(arguments), buffers_(buffers), pipeline_(pipeline) {}

  DEVICE void load(const Tile tile) {
    const auto& [tokens, weights] = arguments_.inputs[tile.group];
    const Extent& extent = arguments_.schedule.extents[tile.group];
    const int steps = uint32_t(extent.k) / K::block_k;
    const int rows = round_up(tile.tokens, K::kTokenPadding);
    const int code_rows = token_box_rows<K>(extent.m) + K::products * Weights<K>::kRows;
    const int scale_blocks = Tokens<K>::blocks(tile.token, rows) +
                             K::products * Weights<K>::blocks(tile.weight, K::block_n);
    const int bytes = code_rows * Tokens<K>::kRowBytes + scale_blocks * Tokens<K>::kBlockBytes;

#pragma unroll 1
    for (int step = tile.step; step < tile.step + tile.steps; ++step) {
      ring_.wait_to_refill(pipeline_.consumed);
      if (elect_sync()) {
        if (Place<K>::half() == 0)
          pipeline_.arrived[ring_.slot].arrive_expect_tx(K::cta_group * bytes);
        uint32_t barrier = pipeline_.arrived[ring_.slot].address();
        if constexpr (K::cta_group == 2) barrier = mapa(barrier, Place<K>::leader());

        auto& codes = buffers_.codes[ring_.slot];
        for (int p = 0; p < K::products; ++p)
          weights[p].load_codes(codes.weights[p], tile.weight, K::block_n, step, barrier);
        tokens.load_codes(codes.tokens, tile.token, rows, step, barrier);

        if constexpr (kFewerScales) scale_owner_.wait_to_refill(pipeline_.consumed);
        auto& scales = buffers_.scales[kFewerScales ? scale_ring_.slot : ring_.slot];
        for (int p = 0; p < K::products; ++p)
          weights[p].load_scales(scales.weights[p], tile.weight, K::block_n, step, steps, barrier);
        tokens.load_scales(scales.tokens, tile.token, rows, step, steps, barrier);
      }
      ring_.advance(), scale_ring_.advance(), scale_owner_.advance();
    }
  }

 private:
  const Arguments<K>& arguments_;
  Buffers<K>& buffers_;
  Pipeline<K>& pipeline_;
  Ring<K::stages> ring_;
  Ring<K::kScaleStages> scale_ring_;
  // With fewer stages of scales, a slot's scales wait for a later step than its codes do.
  Ring<K::stages> scale_owner_{K::stages - K::kScaleStages};
};
