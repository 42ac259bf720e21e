// The host's side of sharing tiles: who works with whom, and the memory through which they do.
//
// The workers whose runs end in the same tile are its crew. The next worker may have done the
// tile's last steps, at the start of its own run. It only hands its sums in, and goes on.
//
//   tiles     |            a            |            b            |
//   workers   |    0    |    1    |     2     |     3     |   4   |
//   crews     a: 0 and 1, with sums from 2       b: 2, 3 and 4

struct Crew {
  uint8_t first, members;
  uint8_t senders;  // one more than the members, if the next worker hands sums in
};

// Each launch marks what it writes with a seal from 1 to kSeals. Before a seal is used again, the
// memory is wiped.
constexpr int kSeals = 255;

static thread_local struct {
  Scratch scratch;
  int seal;
} parcel_stores[kMaxDevices];

template <class K>
struct Crews<K, true> {
  static constexpr int kPatchUnits = 2 * kWarpSize;  // of 16 bytes

  uint4* parcels;
  uint32_t seal;
  uint32_t parcel_units;
  int sharing_workers, parcels_each;
  Crew crews[kMaxWorkers];

  // A parcel is what one warp leaves for the same warp of other workers: for the tile that its run
  // ends in, or for the one that it hands in. This is where it starts.
  HOST_DEVICE uint32_t parcel(uint32_t worker, uint32_t handed_in, uint32_t warp) const {
    return ((handed_in * sharing_workers + worker) * K::kMathWarps + warp) * parcel_units;
  }

  void plan(const Schedule<K>& schedule) {
    const Cut* cuts = schedule.cuts;
    const auto ends_in_first_tile = [&](int worker) {
      const Cut &start = cuts[worker], &end = cuts[worker + 1];
      const int tokens = schedule.first_tile(schedule.extents[start.group].m - start.token);
      return same_tile(end, end.step > 0 ? start : schedule.after_tokens(start, tokens));
    };
    sharing_workers = 0, parcels_each = 1;
    for (int first = 0, end; first < schedule.workers; first = end) {
      for (end = first + 1; cuts[end].step > 0 && ends_in_first_tile(end);) ++end;
      const int members = end - first, senders = members + (cuts[end].step > 0);
      for (int worker = first; worker < end; ++worker)
        crews[worker] = {uint8_t(first), uint8_t(members), uint8_t(senders)};
      if (senders > 1) sharing_workers = first + senders;
      if (senders > members) parcels_each = 2;
    }

    int tokens = 0;
    for (int group = 0; group < schedule.groups; ++group)
      tokens = larger(tokens, smaller(schedule.extent(group).m, K::block_m));
    parcel_units = ceil_div(tokens * K::kWide, 32) * K::products * kPatchUnits;
  }

  void prepare_launch(int device) {
    if (sharing_workers == 0) return;
    auto& store = parcel_stores[device];
    if (store.scratch.reserve(parcel(0, parcels_each, 0) * sizeof(uint4)) || store.seal == kSeals)
      store.scratch.clear(), store.seal = 0;
    parcels = static_cast<uint4*>(store.scratch.address());
    seal = ++store.seal;
  }
};
