#pragma once

#include "epilogue.cuh"
#include "mma.cuh"

namespace fp4::sm100 {

// The epilogue of one product, which goes to C a subtile at a time.
template <class Operation>
struct Direct : Operation {
  template <class K>
  DEVICE static void finish_mainloop(MmaIssuer<K>&, const Tile&, int) {}

  template <class K, class Writer>
  DEVICE static void store(EpilogueWarp<K>& warp, Writer& writer, const Tile& tile, int subtiles) {
    // A slice of k has no steps when there are fewer steps than slices. Its sums are then zero.
    const auto load = [&](int index) {
      return tile.steps > 0 ? warp.load(0, index) : Subtile<K::swap>{};
    };
    warp.wait(0);

    auto& reduction = warp.reduction;
    if (reduction.begin(tile, 4 * subtiles)) {
#pragma unroll 1
      for (int index = 0; index < subtiles; ++index) {
        const auto partial = load(index);
#pragma unroll
        for (int i = 0; i < 4; ++i) reduction.send(4 * index + i, partial.fragment(i), 0);
      }
      reduction.wait();
    }

    // The columns that the next tile needs go first: an even tile's last, or an odd tile's first.
    constexpr int kOverlap = TensorMemory<K>::kShared / 32;
    const bool backwards = kOverlap > 0 && warp.is_even_tile();
    int needed = kOverlap > 0 ? smaller(subtiles, kOverlap) : subtiles;
    if (backwards) needed = larger(1, subtiles + kOverlap - K::kColumns / 32);

#pragma unroll 1
    for (int done = 1; done <= subtiles; ++done) {
      const int index = backwards ? subtiles - done : done - 1;
      const auto own = load(index);
      if (done == needed) warp.release();
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (!reduction.owns(4 * index + i)) continue;
        Fragment fragment = own.fragment(i);
        reduction.collect(4 * index + i, fragment, 0);
        for (auto& block : fragment.values) {
          for (float& value : block) value = Operation::combine({value});
        }
        warp.write(writer, fragment, index, i);
      }
    }
    reduction.end();
  }
};

}  // namespace fp4::sm100
