// One warp's way from A to quantised blocks, an octet of tokens and a step at a time. The copy is
// coalesced and holds no registers while it is under way. Whatever lies out of range is zero.

DEVICE void cp_async_commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the whole warp's latest groups.
template <int Pending>
DEVICE void cp_async_wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

template <class K>
class Tokens {
 public:
  DEVICE Tokens(const Problem& problem, const Tile& tile) : problem_(problem), tile_(tile) {}

  // Where an octet's step lies in a chunk.
  DEVICE static uint32_t place(uint32_t chunk, uint32_t step, uint32_t octet) {
    return chunk + 2 * step * K::kPanelBytes + octet * 8 * 128;
  }

  DEVICE void start_copy(uint32_t chunk, uint32_t chunk_block, uint32_t step,
                         uint32_t octet) const {
    const uint32_t row = lane_index() / 16, unit = lane_index() % 16;
    const uint32_t token = tile_.token + 8 * octet + row, block = chunk_block + 4 * step + unit / 4;
    const uint32_t rows = block < tile_.end_block ? problem_.m : 0;
    const uint4* first = problem_.a[token * problem_.blocks + block] + unit % 4;
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      asm volatile(
          "{ .reg .pred outside; setp.ge.u32 outside, %2, %3;\n"
          "cp.async.cg.shared.global [%0], [%1], 16, outside; }"
          :
          : "r"(place(chunk, step, octet) + offset(row, unit) + i * 128),
            "l"(first + i * 4 * problem_.blocks), "r"(token + i), "r"(rows)
          : "memory");
    }
  }

  // Once the copy has landed. The place is then free for any thread of the warp to write.
  DEVICE static TokenBlock quantised(uint32_t place) {
    TokenBlock block;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      uint32_t* pairs = &block.pairs[4 * i];
      asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                   : "r"(place + offset(lane_index() / 4, lane_index() % 4 * 4 + i))
                   : "memory");
    }
    __syncwarp();
    block.quantise();
    return block;
  }

 private:
  // Of 16 bytes. Neither the copy nor the threads that read a block each meet in a bank.
  DEVICE static uint32_t offset(uint32_t row, uint32_t unit) {
    const uint32_t swizzle = unit / 8 * 2 ^ row % 2;
    return unit / 8 * K::kPanelBytes + row * 128 + (unit % 8 ^ swizzle) * 16;
  }

  const Problem& problem_;
  const Tile& tile_;
};
