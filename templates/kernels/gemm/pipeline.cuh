#pragma once

#include "../common/ring.cuh"
#include "arguments.cuh"

// The stages through which operands reach shared memory, and the warp that fills them.

namespace fp4 {

template <class K>
struct Buffers {
  struct {
    typename Tokens<K>::Codes tokens;
    typename Weights<K>::Codes weights[K::kProducts];
  } codes[K::stages];
  struct {
    typename Tokens<K>::Scales tokens;
    typename Weights<K>::Scales weights[K::kProducts];
  } scales[K::kScaleStages];
};

//   producer -- full: one arrival and the bytes of the whole pair, in its leader --> consumers
//   producer <-- empty: one arrival from each consumer, in each CTA ---------------- consumers
template <class K>
struct Pipeline {
  Barrier full[K::stages];
  Barrier empty[K::stages];
};

// One warp of each CTA. It stays whole, so that it can count in uniform registers.
template <class K>
class Producer {
  static constexpr bool kFewerScales = K::kScaleStages < K::stages;

 public:
  DEVICE Producer(const Arguments<K>& arguments, Buffers<K>& buffers, Pipeline<K>& pipeline)
      : arguments_(arguments), buffers_(buffers), pipeline_(pipeline) {}

  template <bool WithTokens = true>
  DEVICE void load(const Tile tile) {
    const auto& [tokens, weights] = arguments_.inputs[group_index<K>(tile.group)];
    const Extent& extent = arguments_.schedule.extent(tile.group);
    const int steps = arguments_.schedule.steps(tile.group);
    const int rows = round_up(tile.tokens, K::kTokenPadding);
    const int bytes = WithTokens * Tokens<K>::bytes(extent.m, tile.token, rows) +
                      K::kProducts * Weights<K>::bytes(extent.n, tile.weight, K::block_n);

#pragma unroll 1
    for (int step = tile.step; step < tile.step + tile.steps; ++step) {
      ring_.wait_empty(pipeline_.empty);
      if (elect_sync()) {
        if (Place<K>::half() == 0)
          pipeline_.full[ring_.slot].arrive_expect_tx(K::cta_group * bytes);
        uint32_t barrier = pipeline_.full[ring_.slot].address();
        if constexpr (K::cta_group == 2) barrier = mapa(barrier, Place<K>::leader());

        auto& codes = buffers_.codes[ring_.slot];
        for (int p = 0; p < K::kProducts; ++p)
          weights[p].load_codes(codes.weights[p], tile.weight, K::block_n, step, barrier);
        if (WithTokens) tokens.load_codes(codes.tokens, tile.token, rows, step, barrier);

        if constexpr (kFewerScales) scale_owner_.wait_empty(pipeline_.empty);
        auto& scales = buffers_.scales[kFewerScales ? scale_ring_.slot : ring_.slot];
        for (int p = 0; p < K::kProducts; ++p)
          weights[p].load_scales(scales.weights[p], tile.weight, K::block_n, step, steps, barrier);
        if (WithTokens) tokens.load_scales(scales.tokens, tile.token, rows, step, steps, barrier);
      }
      advance();
    }
  }

  DEVICE void advance() {
    ring_.advance();
    scale_ring_.advance();
    scale_owner_.advance();
  }

 private:
  const Arguments<K>& arguments_;
  Buffers<K>& buffers_;
  Pipeline<K>& pipeline_;
  Ring<K::stages> ring_;
  Ring<K::kScaleStages> scale_ring_;
  // With fewer stages of scales, a slot's scales wait for a later step than its codes do.
  Ring<K::stages> scale_owner_{K::stages - K::kScaleStages};
};

}  // namespace fp4
