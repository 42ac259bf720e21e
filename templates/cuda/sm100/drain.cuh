// The warps that drain accumulators into C. Warp w can read only the 32 lanes from 32 w.

// 32 lanes by 32 columns of an accumulator, as four patches of 8 tokens by 32 weights.
template <bool Swapped>
struct Square {
  float values[2][16];

  DEVICE void start_loading(uint32_t address) {
    tcgen05_ld_16x256b_x4(values[0], address);
    tcgen05_ld_16x256b_x4(values[1], address + (16 << 16));
  }

  DEVICE Patch patch(int index) const {
    Patch patch;
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const int lanes = Swapped ? block : index, columns = Swapped ? index : block;
      for (int e = 0; e < 2; ++e)
        patch.values[block][e] = values[lanes / 2][4 * columns + 2 * (lanes % 2) + e];
    }
    return patch;
  }
};

template <class K>
class EpilogueWarp {
  using Memory = TensorMemory<K>;
  using Sums = Square<K::swap>;
  using Writer = PatchWriter<K, 4>;

 public:
  // The sets start out free, and saying so tells the leader that this CTA has its tensor memory.
  DEVICE EpilogueWarp(const Arguments<K>& arguments, Shared<K>& shared, Memory memory, int warp)
      : arguments_(arguments), shared_(shared), memory_(memory), warp_(warp) {
    for (int set = 0; set < Memory::kFreeSets; ++set) release();
  }

  DEVICE void drain(const Tile& tile) {
    Writer writer(arguments_, tile, shared_.staging[warp_]);
    const int squares = ceil_div(Memory::columns(tile), 32);
    if constexpr (K::products == 2) {
      drain_gated(writer, squares);
    } else {
      drain_plain(writer, squares, tile.steps > 0);
    }
    set_.advance();
  }

  DEVICE void settle() { shared_.inboxes[warp_].settle(set_.slot); }

 private:
  // A slice of k has no steps when there are fewer steps than slices. Its sums are then zero.
  DEVICE void drain_plain(Writer& writer, int squares, bool has_steps) {
    const auto sums = [&](int square) { return has_steps ? load(0, square) : Sums{}; };
    wait(shared_.summed);

    auto& inbox = shared_.inboxes[warp_];
    if constexpr (K::split_k > 1) {
      inbox.open(set_.slot, 4 * squares);
#pragma unroll 1
      for (int square = 0; square < squares; ++square) {
        const Sums partial = sums(square);
#pragma unroll
        for (int i = 0; i < 4; ++i) inbox.send(4 * square + i, partial.patch(i));
      }
      inbox.wait(set_.slot);
    }

    // The columns that the next tile needs go first: an even tile's last, or an odd tile's first.
    constexpr int kSharedSquares = Memory::kShared / 32;
    const bool backwards = kSharedSquares > 0 && set_.slot == 0;
    int needed = kSharedSquares > 0 ? smaller(squares, kSharedSquares) : squares;
    if (backwards) needed = larger(1, squares + kSharedSquares - K::kColumns / 32);

#pragma unroll 1
    for (int done = 1; done <= squares; ++done) {
      const int square = backwards ? squares - done : done - 1;
      const Sums own = sums(square);
      if (done == needed) release();
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (!inbox.owns(4 * square + i)) continue;
        Patch patch = own.patch(i);
        inbox.collect(4 * square + i, patch);
        write(writer, patch, square, i);
      }
    }
    inbox.close();
  }

  // The whole gate moves to registers, and is activated while the other product finishes.
  DEVICE void drain_gated(Writer& writer, int squares) {
    constexpr int kSquares = K::kColumns / 32;
    Sums gates[kSquares];
    wait(shared_.gate_summed);
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      if (square < squares) gates[square] = load(0, square);
    }
    if constexpr (Memory::kShared > 0) release();
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      if (square >= squares) break;
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        float& gate = gates[square].values[i / 16][i % 16];
        gate = silu(gate);
        asm volatile("" : "+f"(gate));  // keeps the activation ahead of the wait
      }
    }

    wait(shared_.summed);
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      if (square >= squares) break;
      Sums product = load(1, square);
      if (Memory::kShared == 0 && square == squares - 1) release();
#pragma unroll
      for (int i = 0; i < 32; ++i)
        product.values[i / 16][i % 16] *= gates[square].values[i / 16][i % 16];
#pragma unroll
      for (int i = 0; i < 4; ++i) write(writer, product.patch(i), square, i);
    }
  }

  DEVICE void wait(Barrier (&summed)[2]) const {
    set_.wait(summed);
    __syncwarp();
    tcgen05_fence_after_thread_sync();
  }

  DEVICE Sums load(int product, int square) const {
    Sums sums;
    sums.start_loading(memory_.sums(set_.slot, product) + (32 * warp_ << 16) + 32 * square);
    tcgen05_wait_ld();
    return sums;
  }

  DEVICE void release() {
    tcgen05_fence_before_thread_sync();
    __syncwarp();
    if (lane_index() == 0) shared_.drained[free_set_.slot].arrive_in(Place<K>::leader());
    __syncwarp();
    free_set_.advance();
  }

  DEVICE void write(Writer& writer, const Patch& patch, int square, int index) const {
    const int lane = Place<K>::half() * kTensorLanes + 32 * warp_, column = 32 * square;
    writer.write(patch, (K::swap ? column : lane) + 8 * index, K::swap ? lane : column);
  }

  const Arguments<K>& arguments_;
  Shared<K>& shared_;
  const Memory memory_;
  const int warp_;
  Ring<2> set_;
  Ring<Memory::kFreeSets> free_set_;
};
