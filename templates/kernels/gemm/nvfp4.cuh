#pragma once

#include "../common/arithmetic.cuh"
#include "../common/tma.cuh"
#include "place.cuh"

// NVFP4 operands: how they lie in memory, and how TMA fetches them.

namespace fp4 {

// A row's four scales for 64 elements of k are one word. The blocked layout keeps those of 128
// rows together in an atom, and the atoms of the same rows follow each other along k.
constexpr int kAtomRows = 128;
constexpr int kAtomK = 64;
constexpr int kAtomBytes = 512;

// One operand of a tile: `Rows` rows from a multiple of `Step`. The CTAs of a pair hold half of
// the rows each. They need the scales of their own rows for the MMA's left operand, but all the
// scales for its right one, so each loads half of those and multicasts it.
template <class K, int Rows, int Step, bool OnLeft, CacheHint Hint>
struct Nvfp4Operand {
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

  // The rows that a CTA loads of an operand that has `all`: no more than its tiles can use.
  HOST_DEVICE static uint32_t box_rows(int all) {
    const int rows = round_up(smaller(all, Rows), 16);
    // Where the operand sets the MMA's N, a pair halves each tile, and not the largest.
    constexpr bool kSizesTheMma = K::swap && !OnLeft;
    return smaller(kSizesTheMma ? rows / K::cta_group : rows, Rows / K::cta_group);
  }

  void encode(const void* codes_address, const void* scales_address, uint64_t rows, uint64_t k) {
    const auto swizzle = kRowBytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B;
    TensorView<3>{CU_TENSOR_MAP_DATA_TYPE_UINT8,
                  swizzle,
                  {kRowBytes, rows, k / K::block_k},
                  {k / 2, kRowBytes},
                  {kRowBytes, box_rows(rows), 1}}
        .encode(codes, codes_address);
    const uint64_t words = ceil_div(rows, kAtomRows) * (k / kAtomK) * (kAtomBytes / 8);
    // TMA's coordinates are signed 32-bit numbers.
    if (words > INT32_MAX) throw "a and b must each be smaller than 128 GiB";
    TensorView<1>{CU_TENSOR_MAP_DATA_TYPE_UINT64,
                  CU_TENSOR_MAP_SWIZZLE_NONE,
                  {words},
                  {},
                  {kScaleBoxBytes / 8}}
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

  // How many blocks of 128 rows hold the scales that a CTA needs for these rows.
  DEVICE static int blocks(uint32_t first_row, int rows) {
    return kBlocks == 1 ? 1 : (first_row % kAtomRows + rows + kAtomRows - 1) / kAtomRows;
  }

  // Of one step.
  DEVICE static int bytes(int all, int first_row, int rows) {
    return box_rows(all) * kRowBytes + blocks(first_row, rows) * kBlockBytes;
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

struct Nvfp4 {
  template <class K>
  using Tokens = Nvfp4Operand<K, K::block_m, K::kStepM, !K::swap, K::cache_a>;

  template <class K>
  using Weights = Nvfp4Operand<K, K::block_n, K::block_n, K::swap, K::cache_b>;

  DEVICE static uint32_t cvt_output(float low, float high) { return cvt_f16x2_f32(low, high); }
};

}  // namespace fp4
