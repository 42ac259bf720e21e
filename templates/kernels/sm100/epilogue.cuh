#pragma once

#include "layout.cuh"

// The warps that move accumulators from tensor memory to C. Warp w can read only the 32 lanes from
// 32 w.

namespace fp4::sm100 {

// 32 lanes by 32 columns of an accumulator, as four fragments of 8 tokens by 32 weights.
template <bool Swapped>
struct Subtile {
  float values[2][16];

  DEVICE void start_loading(uint32_t address) {
    tcgen05_ld_16x256b_x4(values[0], address);
    tcgen05_ld_16x256b_x4(values[1], address + (16 << 16));
  }

  DEVICE Fragment fragment(int index) const {
    Fragment fragment;
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const int lanes = Swapped ? block : index, columns = Swapped ? index : block;
      for (int e = 0; e < 2; ++e)
        fragment.values[block][e] = values[lanes / 2][4 * columns + 2 * (lanes % 2) + e];
    }
    return fragment;
  }
};

// K::Epilogue decides in which order a tile is loaded, released and written.
template <class K>
class EpilogueWarp {
  using Memory = TensorMemory<K>;

 public:
  using Writer = FragmentWriter<K, 4>;

  Reduction<K> reduction;

  // The sets start out empty, and saying so tells the leader that this CTA has its tensor memory.
  DEVICE EpilogueWarp(const Arguments<K>& arguments, Shared<K>& shared, Memory memory, int warp)
      : reduction(arguments, shared, warp),
        arguments_(arguments),
        shared_(shared),
        memory_(memory),
        warp_(warp) {
    for (int set = 0; set < Memory::kFreeSets; ++set) release();
  }

  DEVICE void store(const Tile& tile) {
    Writer writer(arguments_, tile, shared_.staging[warp_]);
    K::Epilogue::store(*this, writer, tile, ceil_div(Memory::columns(tile), 32));
    set_.advance();
  }

  DEVICE bool is_even_tile() const { return set_.slot == 0; }

  DEVICE void wait(int product) const {
    set_.wait_full(shared_.tmem_full[product]);
    __syncwarp();
    tcgen05_fence_after_thread_sync();
  }

  DEVICE Subtile<K::swap> load(int product, int index) const {
    Subtile<K::swap> subtile;
    const uint32_t first_lane = 32 * warp_ << 16;
    subtile.start_loading(memory_.accumulator(set_.slot, product) + first_lane + 32 * index);
    tcgen05_wait_ld();
    return subtile;
  }

  DEVICE void release() {
    tcgen05_fence_before_thread_sync();
    __syncwarp();
    if (lane_index() == 0) shared_.tmem_empty[free_set_.slot].arrive_in(Place<K>::leader());
    __syncwarp();
    free_set_.advance();
  }

  DEVICE void write(Writer& writer, const Fragment& fragment, int subtile, int index) const {
    const int lane = Place<K>::half() * kTensorLanes + 32 * warp_, column = 32 * subtile;
    writer.write(fragment, (K::swap ? column : lane) + 8 * index, K::swap ? lane : column);
  }

 private:
  const Arguments<K>& arguments_;
  Shared<K>& shared_;
  const Memory memory_;
  const int warp_;
  Ring<2> set_;
  Ring<Memory::kFreeSets> free_set_;
};

}  // namespace fp4::sm100
