// Who computes what. Rows of A are called tokens here, and rows of B weights.
//
// A strip is block_n weights of one group against all of its tokens. Laid end to end, the strips
// make one line of work, which the host cuts into runs of equal cost, one for each worker (a CTA
// or a cluster). A cut may fall inside a strip, at a multiple of step_m tokens.
//
//             group 0                         group 1
//   | strip 0 | strip 1 | strip 2 |     strip 0     |     strip 1     |
//   |   worker 0   |   worker 1   |  worker 2 |  worker 3 | worker 4  |
//
// A worker splits its part of each strip evenly into tiles of at most block_m tokens.

constexpr int kMaxWorkers = 148;

struct Cut {
  int group, strip, token;
};

struct Tile {
  int group;
  int token, tokens;  // the first, and how many
  int weight;         // the first of block_n
  int step, steps;    // likewise along k, in units of block_k
};

// K gives the tile sizes, and what a tile costs in units of one token's work: its tokens, but at
// least K::kLeastCost, plus K::kTileCost.
template <class K>
struct Schedule {
  Extent extents[K::max_groups];  // none is empty
  Cut cuts[kMaxWorkers + 1];
  int groups;
  int workers;

  // Finds the lowest cost per worker that `available` workers can keep to, within half a percent.
  void balance(int available) {
    int64_t total = 0, dearest_tile = 0;
    for (int group = 0; group < groups; ++group) {
      const Extent& extent = extents[group];
      total += strips(extent) * depth(extent) * cost(extent.m);
      dearest_tile = larger(dearest_tile, depth(extent) * cost(smaller(extent.m, K::block_m)));
    }
    int64_t too_low = total / available - 1;
    int64_t enough = too_low + 1 + 2 * dearest_tile;
    while (enough - too_low > 1 + enough / 200) {
      const int64_t budget = (too_low + enough) / 2;
      (deal(budget, available) ? enough : too_low) = budget;
    }
    if (!deal(enough, available)) throw "the work does not fit the schedule";
  }

  // Calls `visit` with each of a worker's tiles, of which CTA `slice` takes a share of k.
  template <class Visit>
  __host__ __device__ __forceinline__ void for_each_tile(int worker, int slice, Visit visit) const {
    for (Cut at = cuts[worker];;) {
      const Cut& end = cuts[worker + 1];
      const bool in_last_strip = at.group == end.group && at.strip == end.strip;
      if (in_last_strip && at.token == end.token) return;

      const Extent& extent = extents[at.group];
      const int left = (in_last_strip ? end.token : extent.m) - at.token;
      const int tiles = ceil_div(left, K::block_m);
      const int tokens = tiles == 1 ? left : round_up(ceil_div(left, tiles), K::kStepM);
      const int steps = extent.k / K::block_k;
      const int step = steps * slice / K::split_k;
      visit(Tile{at.group, at.token, tokens, at.strip * K::block_n, step,
                 steps * (slice + 1) / K::split_k - step});

      at.token += tokens;
      if (at.token == extent.m) at = after_strips(at, 1);
    }
  }

 private:
  __host__ __device__ static int strips(const Extent& extent) {
    return ceil_div(extent.n, K::block_n);
  }

  __host__ __device__ Cut after_strips(Cut at, int count) const {
    if (at.strip + count == strips(extents[at.group])) return {at.group + 1, 0, 0};
    return {at.group, at.strip + count, 0};
  }

  // An epilogue takes about as long as 64 more elements of k.
  static int64_t depth(const Extent& extent) { return extent.k / (64 * K::split_k) + 1; }

  static constexpr int tile_cost(int tokens) {
    return larger(round_up(tokens, K::kTokenPadding), K::kLeastCost) + K::kTileCost;
  }

  static int64_t cost(int tokens) {
    const int rest = tokens % K::block_m;
    return int64_t{tokens / K::block_m} * tile_cost(K::block_m) + (rest ? tile_cost(rest) : 0);
  }

  // The inverse of `cost`: the most tokens that `budget` buys, in whole steps.
  static int affordable(int64_t budget) {
    const int rest = budget % tile_cost(K::block_m) - K::kTileCost;
    const int whole_tiles = budget / tile_cost(K::block_m);
    return whole_tiles * K::block_m + (rest < K::kLeastCost ? 0 : rest / K::kStepM * K::kStepM);
  }

  // Where a run that starts at `at` has to end.
  Cut spend(Cut at, int64_t budget) const {
    while (at.group < groups) {
      const Extent& extent = extents[at.group];
      const int64_t rest_of_strip = depth(extent) * cost(extent.m - at.token);
      if (rest_of_strip > budget) {
        at.token += affordable(budget / depth(extent));
        break;
      }
      int count = 1;
      if (at.token == 0)
        count = smaller<int64_t>(budget / rest_of_strip, strips(extent) - at.strip);
      budget -= count * rest_of_strip;
      at = after_strips(at, count);
    }
    return at;
  }

  // Gives each worker in turn as much as `budget` buys. True if that is all the work.
  bool deal(int64_t budget, int available) {
    cuts[0] = {0, 0, 0};
    for (workers = 0; workers < available && cuts[workers].group < groups; ++workers)
      cuts[workers + 1] = spend(cuts[workers], budget);
    return cuts[workers].group == groups;
  }
};
