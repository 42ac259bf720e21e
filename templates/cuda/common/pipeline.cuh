// What a launch is given, the ring through which operands reach shared memory, and the thread that
// fills it. `Tokens` and `Weights` know their own formats.

// The memory that a launch needs besides inputs and outputs. Each architecture has its own.
template <class K>
struct Workspace;

// Everything a launch needs travels by value, so nothing is uploaded beforehand.
template <class K>
struct Arguments {
  struct Inputs {
    Tokens<K> tokens;
    Weights<K> weights[K::products];
  };

  Inputs inputs[K::max_groups];
  Addresses<K::products> addresses[K::max_groups];
  Schedule<K> schedule;
  Workspace<K> workspace;

  template <class Visit>
  DEVICE void for_each_tile(Visit visit) const {
    schedule.for_each_tile(Place<K>::worker(), Place<K>::slice(), visit);
  }

  DEVICE const Cut& start() const { return schedule.cuts[Place<K>::worker()]; }

  DEVICE void prefetch_maps() const {
    const Inputs& first = inputs[known<K>(start().group)];
    first.tokens.prefetch();
    for (const auto& weights : first.weights) weights.prefetch();
  }
};

template <class K>
struct Buffers {
  struct {
    typename Tokens<K>::Codes tokens;
    typename Weights<K>::Codes weights[K::products];
  } codes[K::stages];
  struct {
    typename Tokens<K>::Scales tokens;
    typename Weights<K>::Scales weights[K::products];
  } scales[K::kScaleStages];
};

//   loader -- arrived: one arrival and the bytes of the whole pair, in its leader --> readers
//   loader <-- consumed: as many arrivals as the kernel has readers, in each CTA --- readers
template <class K>
struct Pipeline {
  Barrier arrived[K::stages];
  Barrier consumed[K::stages];

  DEVICE void init(int readers) { init_all(arrived, 1), init_all(consumed, readers); }
};

// One warp of each CTA. It stays whole, so that it can count in uniform registers.
template <class K>
class Loader {
  static constexpr bool kFewerScales = K::kScaleStages < K::stages;

 public:
  DEVICE Loader(const Arguments<K>& arguments, Buffers<K>& buffers, Pipeline<K>& pipeline)
      : arguments_(arguments), buffers_(buffers), pipeline_(pipeline) {}

  template <bool WithTokens = true>
  DEVICE void load(const Tile tile) {
    const auto& [tokens, weights] = arguments_.inputs[known<K>(tile.group)];
    const Extent& extent = arguments_.schedule.extent(tile.group);
    const int steps = arguments_.schedule.steps(tile.group);
    const int rows = round_up(tile.tokens, K::kTokenPadding);
    const int bytes = WithTokens * Tokens<K>::bytes(extent.m, tile.token, rows) +
                      K::products * Weights<K>::bytes(extent.n, tile.weight, K::block_n);

#pragma unroll 1
    for (int step = tile.step; step < tile.step + tile.steps; ++step) {
      ring_.wait_to_refill(pipeline_.consumed);
      if (elect_sync()) {
        if (Place<K>::half() == 0)
          pipeline_.arrived[ring_.slot].arrive_expect_tx(K::cta_group * bytes);
        uint32_t barrier = pipeline_.arrived[ring_.slot].address();
        if constexpr (K::cta_group == 2) barrier = mapa(barrier, Place<K>::leader());

        auto& codes = buffers_.codes[ring_.slot];
        for (int p = 0; p < K::products; ++p)
          weights[p].load_codes(codes.weights[p], tile.weight, K::block_n, step, barrier);
        if (WithTokens) tokens.load_codes(codes.tokens, tile.token, rows, step, barrier);

        if constexpr (kFewerScales) scale_owner_.wait_to_refill(pipeline_.consumed);
        auto& scales = buffers_.scales[kFewerScales ? scale_ring_.slot : ring_.slot];
        for (int p = 0; p < K::products; ++p)
          weights[p].load_scales(scales.weights[p], tile.weight, K::block_n, step, steps, barrier);
        if (WithTokens) tokens.load_scales(scales.tokens, tile.token, rows, step, steps, barrier);
      }
      advance();
    }
  }

  DEVICE void advance() { ring_.advance(), scale_ring_.advance(), scale_owner_.advance(); }

 private:
  const Arguments<K>& arguments_;
  Buffers<K>& buffers_;
  Pipeline<K>& pipeline_;
  Ring<K::stages> ring_;
  Ring<K::kScaleStages> scale_ring_;
  // With fewer stages of scales, a slot's scales wait for a later step than its codes do.
  Ring<K::stages> scale_owner_{K::stages - K::kScaleStages};
};
