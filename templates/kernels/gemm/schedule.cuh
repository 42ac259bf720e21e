#pragma once

#include "../common/arithmetic.cuh"
#include "../common/problem.cuh"

// Who computes what. Rows of A are called tokens here, and rows of B weights.
//
// A strip is block_n weights of one group against all of its tokens. Laid end to end, the strips
// make one list of work, which the host cuts into runs of equal cost, one for each worker (a CTA
// or a cluster). A cut may fall inside a strip.
//
//             group 0                         group 1
//   | strip 0 | strip 1 | strip 2 |     strip 0     |     strip 1     |
//   |   worker 0   |   worker 1   |  worker 2 |  worker 3 | worker 4  |

namespace fp4 {

constexpr int kMaxWorkers = 148;

struct Cut {
  int group, strip, token, step;
};

struct Tile {
  int group;
  int token, tokens;  // the first, and how many
  int weight;         // the first of block_n
  int step, steps;    // likewise along k, in units of block_k
};

// With only one, sizes and addresses can be read without waiting for the group's number.
template <class K>
HOST_DEVICE int group_index(int group) {
  return K::max_groups > 1 ? group : 0;
}

template <class K>
struct WorkList {
  Extent extents[K::max_groups];  // none is empty
  int groups;

  HOST_DEVICE const Extent& extent(int group) const { return extents[group_index<K>(group)]; }
  HOST_DEVICE int strips(int group) const { return ceil_div(extent(group).n, K::block_n); }
  HOST_DEVICE int steps(int group) const { return ceil_div(extent(group).k, K::block_k); }

  HOST_DEVICE Cut after_strips(Cut at, int count) const {
    if (at.strip + count == strips(at.group)) return {at.group + 1};
    return {at.group, at.strip + count};
  }

  HOST_DEVICE Cut after_tokens(Cut at, int count) const {
    if (at.token + count == extent(at.group).m) return after_strips(at, 1);
    return {at.group, at.strip, at.token + count};
  }

  // Tokens are split evenly into tiles of at most block_m. This is the size of the first.
  HOST_DEVICE static int first_tile(int tokens) {
    const int tiles = ceil_div(tokens, K::block_m);
    return tiles == 1 ? tokens : round_up(ceil_div(tokens, tiles), K::kStepM);
  }

  // Costs are in units of one token's work on 64 elements of k.
  static constexpr int tile_cost(int tokens) {
    return larger(round_up(tokens, K::kTokenPadding), K::kLeastCost) + K::kTileCost;
  }

  static int64_t cost(int tokens) {
    const int rest = tokens % K::block_m;
    return int64_t{tokens / K::block_m} * tile_cost(K::block_m) + (rest ? tile_cost(rest) : 0);
  }

  // In units of 64 elements of k, the epilogue included.
  int64_t depth(int group) const { return extent(group).k / (64 * K::split_k) + K::kEpilogueDepth; }
};

// K::Scheduler decides where a cut may fall inside a strip. Its `spend` finds the end of a run, and
// its `walk` the run's tiles.
template <class K>
struct Schedule : WorkList<K> {
  using Scheduler = typename K::template Scheduler<K>;

  int workers;
  Cut cuts[kMaxWorkers + 1];

  // Finds the lowest cost per worker that `available` workers can keep to, within half a percent.
  void balance(int available) {
    int64_t total = 0;
    for (int group = 0; group < this->groups; ++group)
      total += this->strips(group) * this->depth(group) * this->cost(this->extent(group).m);
    int64_t too_low = total / available - 1;
    int64_t margin = too_low / 8 + 1;
    for (; !assign(too_low + margin, available); margin *= 2) too_low += margin;
    int64_t enough = too_low + margin;
    while (enough - too_low > 1 + enough / 200) {
      const int64_t budget = (too_low + enough) / 2;
      if (assign(budget, available)) {
        enough = budget;
      } else {
        too_low = budget;
      }
    }
    assign(enough, available);
  }

  // Calls `visit` with each of a worker's tiles, of which CTA `slice` takes a share of k.
  template <class Visit>
  HOST_DEVICE void for_each_tile(int worker, int slice, Visit visit) const {
    Scheduler::walk(*this, cuts[worker], cuts[worker + 1], slice, visit);
  }

 private:
  // Gives each worker in turn as much as `budget` buys. True if that is all the work.
  bool assign(int64_t budget, int available) {
    Scheduler scheduler{*this};
    cuts[0] = {};
    for (workers = 0; workers < available && cuts[workers].group < this->groups; ++workers)
      cuts[workers + 1] = scheduler.spend(cuts[workers], budget);
    return cuts[workers].group == this->groups;
  }
};

}  // namespace fp4
