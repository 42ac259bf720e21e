#pragma once

#include "stream_k.cuh"
#include "workspace.cuh"

// The host's side of Stream-K: who shares a tile with whom, and where their partials lie.
//
// The workers whose runs end in the same tile are its owners. The next worker may have done the
// tile's last steps, at the start of its own run. It only contributes its partials, and goes on.
//
//   tiles     |            a            |            b            |
//   workers   |    0    |    1    |     2     |     3     |   4   |
//   owners    a: 0 and 1, with partials from 2    b: 2, 3 and 4

namespace fp4::sm90 {

struct Peers {
  uint8_t first, owners;
  uint8_t senders;  // one more than the owners, if the next worker contributes
};

// Each warp of a worker has a slot of partials for the tile that the worker's run ends in, and one
// for the tile that it only contributes to.
template <class K>
struct StreamKPlan {
  static constexpr bool kCooperative = true;
  static constexpr int kFragmentUnits = 2 * kWarpSize;  // of 16 bytes

  StateHeader* state;
  uint4* partials;
  uint32_t slot_units;
  int sharing_workers, slots_each;
  Peers peers[kMaxWorkers];

  // Where a slot starts, in units of 16 bytes.
  HOST_DEVICE uint32_t slot(uint32_t worker, uint32_t contributed, uint32_t warp) const {
    return ((contributed * sharing_workers + worker) * K::kConsumerWarps + warp) * slot_units;
  }

  HOST_DEVICE uint32_t units() const { return slot(0, slots_each, 0); }

  // An upper bound that needs no schedule.
  static WorkspaceBytes bytes(const Extent* extents, int groups) {
    int64_t tiles = 0;
    for (const Extent* at = extents; at < extents + groups; ++at)
      tiles += int64_t{ceil_div(at->m, K::block_m)} * ceil_div(at->n, K::block_n);
    const size_t workers = smaller<int64_t>(tiles * K::share_k, kMaxWorkers);
    return {2 * workers * K::kConsumerWarps * units_in_slot(extents, groups) * sizeof(uint4), 0};
  }

  static uint32_t units_in_slot(const Extent* extents, int groups) {
    int tokens = 0;
    for (int group = 0; group < groups; ++group)
      tokens = larger(tokens, smaller(extents[group].m, K::block_m));
    return ceil_div(tokens * K::kWide, 32) * K::kProducts * kFragmentUnits;
  }

  void plan(const Schedule<K>& schedule) {
    const Cut* cuts = schedule.cuts;
    const auto ends_in_first_tile = [&](int worker) {
      const Cut &start = cuts[worker], &end = cuts[worker + 1];
      const int tokens = schedule.first_tile(schedule.extents[start.group].m - start.token);
      return same_tile(end, end.step > 0 ? start : schedule.after_tokens(start, tokens));
    };
    sharing_workers = 0;
    slots_each = 1;
    for (int first = 0, end; first < schedule.workers; first = end) {
      for (end = first + 1; cuts[end].step > 0 && ends_in_first_tile(end);) ++end;
      const int owners = end - first, senders = owners + (cuts[end].step > 0);
      for (int worker = first; worker < end; ++worker)
        peers[worker] = {uint8_t(first), uint8_t(owners), uint8_t(senders)};
      if (senders > 1) sharing_workers = first + senders;
      if (senders > owners) slots_each = 2;
    }
    slot_units = units_in_slot(schedule.extents, schedule.groups);
  }

  void bind(const Arguments<K>&, Context context) {
    state = carve<StateHeader>(context.workspace.state);
    partials = carve<uint4>(context.workspace.state, units());
  }
};

}  // namespace fp4::sm90
