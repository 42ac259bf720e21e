#pragma once

#include "schedule.cuh"

// The scheduler that cuts between tokens, at multiples of step_m. Workers then exchange nothing,
// but those on both sides of a cut load the strip's weights.

namespace fp4 {

template <class K>
struct DataParallel {
  const WorkList<K>& work;

  Cut spend(Cut at, int64_t budget) const {
    while (at.group < work.groups) {
      const int64_t depth = work.depth(at.group);
      const int64_t rest_of_strip = depth * work.cost(work.extent(at.group).m - at.token);
      if (rest_of_strip > budget) {
        at.token += affordable(budget / depth);
        break;
      }
      int count = 1;
      if (at.token == 0)
        count = smaller<int64_t>(budget / rest_of_strip, work.strips(at.group) - at.strip);
      budget -= count * rest_of_strip;
      at = work.after_strips(at, count);
    }
    return at;
  }

  template <class Visit>
  HOST_DEVICE static void walk(const WorkList<K>& work, Cut at, const Cut& end, int slice,
                               Visit visit) {
    while (true) {
      const bool in_last_strip = at.group == end.group && at.strip == end.strip;
      if (in_last_strip && at.token == end.token) return;

      const int tokens =
          work.first_tile((in_last_strip ? end.token : work.extent(at.group).m) - at.token);
      const int steps = work.steps(at.group);
      const int step = steps * slice / K::split_k;
      visit(Tile{at.group, at.token, tokens, at.strip * K::block_n, step,
                 steps * (slice + 1) / K::split_k - step});
      at = work.after_tokens(at, tokens);
    }
  }

  // The inverse of `cost`: the most tokens that `budget` buys, in whole steps.
  static int affordable(int64_t budget) {
    constexpr int kWholeTile = WorkList<K>::tile_cost(K::block_m);
    const int rest = budget % kWholeTile - K::kTileCost;
    const int whole_tiles = budget / kWholeTile;
    return whole_tiles * K::block_m + (rest < K::kLeastCost ? 0 : rest / K::kStepM * K::kStepM);
  }
};

}  // namespace fp4
