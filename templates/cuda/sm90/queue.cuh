// One thread walks the schedule and posts each tile here, so that no other has to keep its place
// in registers.
//
//   planner -- posted: one arrival --> the loader, and every widening and math warp
//   planner <-- finished: one arrival from each of them

template <class K>
struct TileQueue {
  static constexpr int kSize = 4;

  Tile tiles[kSize];
  Barrier posted[kSize], finished[kSize];

  DEVICE void init() { init_all(posted, 1), init_all(finished, K::kLoaderWarp + 1); }

  DEVICE void post_all(const Arguments<K>& arguments) {
    Ring<kSize> ring;
    const auto post = [&](const Tile& tile) {
      ring.wait_to_refill(finished);
      tiles[ring.slot] = tile;
      posted[ring.slot].arrive();
      ring.advance();
    };
    arguments.for_each_tile(post);
    post(Tile{});  // no tokens, no more tiles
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
