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
  // What one warp leaves for the same warp of other workers.
  using Parcel = uint4[K::kPatches * K::products][2][kWarpSize];
  // For the tile that a run ends in, and for the one that it hands in.
  using Parcels = Parcel[2][K::kMathWarps];

  Parcels* parcels;
  uint32_t seal;
  int sharing_workers;
  Crew crews[kMaxWorkers];

  void plan(const Schedule<K>& schedule) {
    const Cut* cuts = schedule.cuts;
    const auto ends_in_first_tile = [&](int worker) {
      const Cut &start = cuts[worker], &end = cuts[worker + 1];
      const int tokens = schedule.first_tile(schedule.extents[start.group].m - start.token);
      return same_tile(end, end.step > 0 ? start : schedule.after_tokens(start, tokens));
    };
    sharing_workers = 0;
    for (int first = 0, end; first < schedule.workers; first = end) {
      for (end = first + 1; cuts[end].step > 0 && ends_in_first_tile(end);) ++end;
      const int members = end - first, senders = members + (cuts[end].step > 0);
      for (int worker = first; worker < end; ++worker)
        crews[worker] = {uint8_t(first), uint8_t(members), uint8_t(senders)};
      if (senders > 1) sharing_workers = first + senders;
    }
  }

  void prepare_launch(int device) {
    if (sharing_workers == 0) return;
    auto& store = parcel_stores[device];
    if (store.scratch.reserve(sharing_workers * sizeof(Parcels)) || store.seal == kSeals)
      store.scratch.clear(), store.seal = 0;
    parcels = static_cast<Parcels*>(store.scratch.address());
    seal = ++store.seal;
  }
};
