#pragma once

#include "../common/cp_async.cuh"
#include "../common/mxfp4.cuh"

// One warp's way from A to quantised blocks, eight tokens by four blocks at a time. They pass
// through shared memory, so that the copy is coalesced. Whatever lies out of range is zero.

namespace fp4::mma {

struct RawTokens {
  const void* values;
  uint32_t m, blocks;  // of a row
};

// Two blocks of each token lie at `place`, and the other two `PanelBytes` further on.
template <int PanelBytes>
struct RawFragment {
  uint32_t place;

  DEVICE void start_copy(const RawTokens& a, uint32_t token, uint32_t block,
                         uint32_t end_block) const {
    const uint32_t row = lane_index() / 16, unit = lane_index() % 16;
    token += row;
    block += unit / 4;
    const uint32_t rows = block < end_block ? a.m : 0;
    const uint4* first =
        static_cast<const uint4(*)[4]>(a.values)[token * a.blocks + block] + unit % 4;
#pragma unroll
    for (int i = 0; i < 8; i += 2)
      cp_async_16(address(row, unit) + i * 128, first + i * 4 * a.blocks, token + i >= rows);
  }

  // Once the copy has landed. The place is then free for any thread of the warp to write.
  DEVICE TokenBlock read() const {
    const TokenBlock block = TokenBlock::read(
        [&](int i) { return ld_shared_v4(address(lane_index() / 4, lane_index() % 4 * 4 + i)); });
    __syncwarp();
    return block;
  }

  // Of 16 bytes. Neither the copy nor the threads that read a block each meet in a bank.
  DEVICE uint32_t address(uint32_t row, uint32_t unit) const {
    const uint32_t swizzle = unit / 8 * 2 ^ row % 2;
    return place + unit / 8 * PanelBytes + row * 128 + (unit % 8 ^ swizzle) * 16;
  }
};

}  // namespace fp4::mma
