#pragma once

#include "layout.cuh"

// A dequantised copy of A in the workspace, so that each token is dequantised once and not for
// every strip. Its rows are padded to whole chunks, whose elements are in the order of the
// weights'.

namespace fp4::sm90 {

constexpr int kChunkUnits = kChunkK / 8;  // of 16 bytes

HOST_DEVICE int packed_fragments(const Extent& extent) {
  return ceil_div(extent.m, 8) * ceil_div(extent.k, kChunkK);
}

inline size_t token_copy_units(const Extent& extent) {
  return size_t{kChunkUnits} * extent.m * ceil_div(extent.k, kChunkK);
}

struct CopyingDequantiser : DequantiserBase {
  static WorkspaceBytes bytes(const Extent* extents, int groups) {
    size_t units = 0;
    for (int group = 0; group < groups; ++group) units += token_copy_units(extents[group]);
    return {0, units * sizeof(uint4)};
  }
};

// Through `staging`, each thread comes to hold 16 adjacent bytes.
template <class Packed>
DEVICE void store_dequantised(Packed fragment, uint4* chunk, bool in_range, Staging& staging) {
  const uint32_t lane = lane_index();
  fragment.prepare();
#pragma unroll
  for (int word = 0; word < kWords; ++word) {
    uint32_t pairs[4];
    fragment.dequantise(word, pairs);
    stmatrix_x4<false>(shared_address(&staged<4>(staging, lane / 8, lane % 8)), pairs);
    __syncwarp();
    const uint4 unit = staged<4>(staging, lane % 4, lane / 4);
    __syncwarp();
    if (in_range) chunk[4 * word + lane % 4] = unit;
  }
}

// Each of `warps` warps in turn takes a packed fragment or, if they are many, `Most` side by side.
// Returns this warp's first turn in the next group.
template <class Format, int Most, int Products>
DEVICE uint32_t write_token_copy(uint4* copy, const Addresses<Products>& at, const Extent& extent,
                                 uint32_t turn, uint32_t warps, Staging& staging) {
  const uint32_t chunks = ceil_div(extent.k, kChunkK);
  const uint32_t each = packed_fragments(extent) > warps ? Most : 1;
  const uint32_t across = (chunks + each - 1) / each, turns = ceil_div(extent.m, 8) * across;

#pragma unroll 1
  for (; turn < turns; turn += warps) {
    const uint32_t token = turn / across * 8 + lane_index() / 4, first = turn % across * each;
    const uint32_t count = min(each, chunks - first);
    typename Format::TokenFragment fragments[Most];
#pragma unroll
    for (int i = 0; i < Most; ++i) {
      if (i < count)
        fragments[i] = Format::fetch_tokens(at, extent, min(token, extent.m - 1), first + i);
    }
    uint4* row = copy + (uint64_t{token} * chunks + first) * kChunkUnits;
#pragma unroll
    for (int i = 0; i < Most; ++i) {
      if (i < count)
        store_dequantised(fragments[i], row + i * kChunkUnits, token < extent.m, staging);
    }
  }
  return turn - turns;
}

}  // namespace fp4::sm90
