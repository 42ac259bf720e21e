#pragma once

#include "../common/ring.cuh"
#include "../gemm/schedule.cuh"

// The producer walks the schedule and pushes each tile here, so that no other warp has to keep its
// place in registers.
//
//   producer -- full: one arrival --------------> dequantising and consumer warps
//   producer <-- empty: one arrival from each --- dequantising and consumer warps

namespace fp4::sm90 {

// Splits off as many of a tile's first steps as `budget` allows, and takes them out of that.
DEVICE Tile take_steps(Tile& tile, int& budget) {
  Tile first = tile;
  first.steps = smaller(tile.steps, budget);
  tile.step += first.steps;
  tile.steps -= first.steps;
  budget -= first.steps;
  return first;
}

template <class K>
struct TileQueue {
  static constexpr int kSize = 4;

  Tile tiles[kSize];
  Barrier full[kSize], empty[kSize];

  DEVICE void init() {
    init_all(full, 1);
    init_all(empty, K::kProducerWarp);
  }

  // A tile without tokens ends the work.
  DEVICE void push(const Tile& tile, Ring<kSize>& ring) {
    ring.wait_empty(empty);
    if (elect_sync()) {
      tiles[ring.slot] = tile;
      full[ring.slot].arrive();
    }
    ring.advance();
  }

  // Run by a whole warp.
  template <class Visit>
  DEVICE void for_each_tile(Visit visit) {
    for (uint32_t count = 0;; ++count) {
      const int slot = count % kSize;
      full[slot].wait(count / kSize % 2);
      if (tiles[slot].tokens == 0) return;
      visit(tiles[slot]);
      empty[slot].arrive_as_warp();
    }
  }
};

}  // namespace fp4::sm90
