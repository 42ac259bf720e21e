#pragma once

#include "../gemm/schedule.cuh"

// The Stream-K scheduler cuts along k, inside a tile that up to share_k workers then share. No
// weight is dequantised twice for the sake of balance, but the workers' partial sums need a fix-up.

namespace fp4::sm90 {

HOST_DEVICE bool same_tile(const Cut& a, const Cut& b) {
  return a.group == b.group && a.strip == b.strip && a.token == b.token;
}

template <class K>
struct StreamK {
  const WorkList<K>& work;
  int sharers = 0;  // of the tile that the next run starts in, so far

  // Measured: what follows a tile's last step, if it is stored, only sent, or fixed up.
  static constexpr int store_cost(int tokens) { return 150 + 5 * tokens; }
  static constexpr int send_cost(int tokens) { return 350 + 7 * tokens; }
  static constexpr int fixup_cost(int tokens) { return 700 + 12 * tokens; }

  Cut spend(Cut at, const int64_t whole_budget) {
    int64_t budget = whole_budget;
    while (at.group < work.groups) {
      const int tokens = work.first_tile(work.extent(at.group).m - at.token);
      const int64_t step_cost = K::block_k / 64 * work.tile_cost(tokens);
      const int64_t rest = (work.steps(at.group) - at.step) * step_cost;
      if (rest + (at.step > 0 ? fixup_cost(tokens) : store_cost(tokens)) > budget) {
        // A part so small that the other sharers cannot do the rest would only waste a place.
        const int64_t affordable = (budget - fixup_cost(tokens)) / step_cost;
        const int64_t each_other = (whole_budget - fixup_cost(tokens)) / step_cost;
        const int64_t reach = affordable + (K::share_k - sharers - 1) * each_other;
        if (affordable > 0 && reach * step_cost >= rest) {
          at.step += affordable;
          ++sharers;
        }
        break;
      }
      budget -= rest + (at.step > 0 ? send_cost(tokens) : store_cost(tokens));
      at = work.after_tokens(at, tokens);
      sharers = 0;
    }
    return at;
  }

  template <class Visit>
  HOST_DEVICE static void walk(const WorkList<K>& work, Cut at, const Cut& end, int, Visit visit) {
    while (!same_tile(at, end) || at.step < end.step) {
      const int tokens = work.first_tile(work.extent(at.group).m - at.token);
      const int end_step = same_tile(at, end) ? end.step : work.steps(at.group);
      visit(Tile{at.group, at.token, tokens, at.strip * K::block_n, at.step, end_step - at.step});
      at = same_tile(at, end) ? end : work.after_tokens(at, tokens);
    }
  }
};

}  // namespace fp4::sm90
