#pragma once

#include "../common/cluster.cuh"
#include "../common/stmatrix.cuh"
#include "arguments.cuh"
#include "fragment.cuh"

// From accumulators in registers to row-major C.

namespace fp4 {

// A warp's own part of shared memory.
using Staging = uint4[4][8];

// Swizzled, so that `Wide` blocks side by side are read from different banks.
template <int Wide>
DEVICE uint4& staged(Staging& staging, uint32_t block, uint32_t row) {
  return staging[block][row ^ block % Wide * (8 / Wide)];
}

// Writes a warp's fragments, `Wide` blocks across the weights and the rest down the tokens. On the
// way through shared memory, each thread comes to hold 16 adjacent bytes of C.
template <class K, int Wide>
class FragmentWriter {
 public:
  static constexpr int kTokens = 32 / Wide;

  DEVICE FragmentWriter(const Arguments<K>& arguments, const Tile& tile, Staging& staging)
      : staging_(staging), n_(arguments.schedule.extent(tile.group).n) {
    const int token = lane_index() / Wide, weight = tile.weight + lane_index() % Wide * 8;
    output_ = arguments.addresses[group_index<K>(tile.group)].c + int64_t{tile.token + token} * n_ +
              weight;
    tokens_left_ = tile.tokens - token;
    weights_left_ = n_ - weight;
  }

  DEVICE ~FragmentWriter() { store_held(); }

  // `token` and `weight` place the fragment within the tile. Its store is held back until the next
  // fragment is converted, which hides the trip through shared memory.
  DEVICE void write(const Fragment& fragment, int token, int weight) {
    uint32_t blocks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      blocks[i] = K::Format::cvt_output(fragment.values[i][0], fragment.values[i][1]);

    const int lane = lane_index(), row = lane / Wide;
    stmatrix_x4<K::swap>(shared_address(&staged<Wide>(staging_, lane / 8, lane % 8)), blocks);
    store_held();
    __syncwarp();
    held_ = staged<Wide>(staging_, row / 8 * Wide + lane % Wide, row % 8);
    __syncwarp();
    holding_ = token < tokens_left_ && weight < weights_left_;
    destination_ = output_ + int64_t{token} * n_ + weight;
  }

 private:
  DEVICE void store_held() const {
    if (holding_) *reinterpret_cast<uint4*>(destination_) = held_;
  }

  Staging& staging_;
  int n_, tokens_left_, weights_left_;
  uint16_t* output_;
  uint16_t* destination_;
  uint4 held_;
  bool holding_ = false;
};

}  // namespace fp4
