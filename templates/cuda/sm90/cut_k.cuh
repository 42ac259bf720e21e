// Cuts along k, inside a tile that up to share_k workers then share. No weight is widened twice
// for the sake of balance, but the workers have partial sums to exchange.

HOST_DEVICE bool same_tile(const Cut& a, const Cut& b) {
  return a.group == b.group && a.strip == b.strip && a.token == b.token;
}

template <class K>
struct Cutter<K, true> {
  const Line<K>& line;
  int sharers = 0;  // of the tile that the next run starts in, so far

  // Measured: what follows a tile's last step, if it is whole, handed in, or finished with others.
  static constexpr int store_cost(int tokens) { return 150 + 5 * tokens; }
  static constexpr int hand_in_cost(int tokens) { return 350 + 7 * tokens; }
  static constexpr int exchange_cost(int tokens) { return 700 + 12 * tokens; }

  Cut spend(Cut at, const int64_t whole_budget) {
    int64_t budget = whole_budget;
    while (at.group < line.groups) {
      const int tokens = line.first_tile(line.extent(at.group).m - at.token);
      const int64_t step_cost = K::block_k / 64 * line.tile_cost(tokens);
      const int64_t rest = (line.steps(at.group) - at.step) * step_cost;
      if (rest + (at.step > 0 ? exchange_cost(tokens) : store_cost(tokens)) > budget) {
        // A part so small that the other sharers cannot do the rest would only waste a place.
        const int64_t affordable = (budget - exchange_cost(tokens)) / step_cost;
        const int64_t each_other = (whole_budget - exchange_cost(tokens)) / step_cost;
        const int64_t reach = affordable + (K::share_k - sharers - 1) * each_other;
        if (affordable > 0 && reach * step_cost >= rest) at.step += affordable, ++sharers;
        break;
      }
      budget -= rest + (at.step > 0 ? hand_in_cost(tokens) : store_cost(tokens));
      at = line.after_tokens(at, tokens);
      sharers = 0;
    }
    return at;
  }

  template <class Visit>
  HOST_DEVICE static void walk(const Line<K>& line, Cut at, const Cut& end, int, Visit visit) {
    while (!same_tile(at, end) || at.step < end.step) {
      const int tokens = line.first_tile(line.extent(at.group).m - at.token);
      const int end_step = same_tile(at, end) ? end.step : line.steps(at.group);
      visit(Tile{at.group, at.token, tokens, at.strip * K::block_n, at.step, end_step - at.step});
      at = same_tile(at, end) ? end : line.after_tokens(at, tokens);
    }
  }
};
