// The loader walks the schedule and posts each tile here, so that no other warp has to keep its
// place in registers.
//
//   loader -- posted: one arrival ---------------> widening and math warps
//   loader <-- finished: one arrival from each --- widening and math warps

template <class K>
struct TileQueue {
  static constexpr int kSize = 4;

  Tile tiles[kSize];
  Barrier posted[kSize], finished[kSize];

  DEVICE void init() { init_all(posted, 1), init_all(finished, K::kLoaderWarp); }

  // A tile without tokens ends the work.
  DEVICE void post(const Tile& tile, Ring<kSize>& ring) {
    ring.wait_to_refill(finished);
    if (elect_sync()) tiles[ring.slot] = tile, posted[ring.slot].arrive();
    ring.advance();
  }

  // Run by a whole warp.
  template <class Visit>
  DEVICE void for_each_tile(Visit visit) {
    for (uint32_t turn = 0;; ++turn) {
      const int slot = turn % kSize;
      posted[slot].wait(turn / kSize % 2);
      if (tiles[slot].tokens == 0) return;
      visit(tiles[slot]);
      finished[slot].arrive_as_warp();
    }
  }
};
