#pragma once

#include "layout.cuh"

// The consumer warps, which dequantise weights, multiply, and write C.

namespace fp4::sm90 {

template <class K>
class Consumer {
  using Format = typename K::Format;
  using WeightLoader = typename Format::template WeightLoader<K>;
  using Writer = FragmentWriter<K, K::kWide>;
  using Accumulators = float[K::kWgmmas][K::block_m / 2];

  // A batch is one or two words of a packed fragment, and each word feeds two wgmmas. A step's
  // batches go through its chunks, and within each through the warp's rows.
  static constexpr int kBatchWords = K::batch / 2;
  static constexpr int kWgmmaBatches = kWords / kBatchWords;
  static constexpr int kChunkBatches = K::kWgmmas * kWgmmaBatches;
  static constexpr int kBatches = K::kChunks * kChunkBatches;
  using Batch = WeightWord[kBatchWords];

  DEVICE static int chunk_of(int batch) { return batch / kChunkBatches; }
  DEVICE static int wgmma_of(int batch) { return batch % kChunkBatches / kWgmmaBatches; }
  DEVICE static int word_of(int batch) { return batch % kWgmmaBatches * kBatchWords; }

 public:
  DEVICE Consumer(const Arguments<K>& arguments, Shared<K>& shared, int warp)
      : arguments_(arguments), shared_(shared), warp_(warp), reduction_(arguments, shared, warp) {}

  DEVICE void compute(const Tile& tile) {
    Accumulators acc = {};
    if (tile.steps > 0) {
      WeightLoader loader(tile, warp_ * K::kWide * 8);
      Batch first;
      load(loader, tile.step, 0);
      dequantise(loader, 0, first);
      multiply<K::block_m>(tile, acc, loader, first);
    }
    epilogue(tile, acc);
  }

  DEVICE void tail() { reduction_.tail(); }

 private:
  // Each batch is dequantised while the tensor cores work on the one before it. If they run on from
  // one step into the next, a step is known to be finished only a batch later. With several N,
  // ptxas would then serialise the wgmmas, so those loops drain at every step.
  template <int N>
  DEVICE void multiply(const Tile& tile, Accumulators& acc, WeightLoader& loader, Batch& even) {
    if constexpr (N > K::step_m) {
      if (tile.tokens <= N - K::step_m) return multiply<N - K::step_m>(tile, acc, loader, even);
    }
    constexpr bool kRunsOn = K::step_m == K::block_m;
    Batch odd;
    int step = tile.step, left = tile.steps;
    int last_slot = 0, reporting_lane = -1;  // the first step has none before it to report
#pragma unroll 1
    do {
      wait_for_tokens();
      const uint64_t tokens = wgmma_descriptor(token_panels());
#pragma unroll
      for (int batch = 0; batch < kBatches; ++batch) {
        const int next = (batch + 1) % kBatches;
        if (next == 0) {
          last_slot = advance();
          ++step;
          --left;
        }
        if (word_of(next) == 0 && (next > 0 || left != 0)) load(loader, step, next);
        issue<N>(batch, batch % 2 ? odd : even, acc, tokens);
        wgmma_wait_group<1>();
        if (kRunsOn && batch == 0) shared_.pipeline.empty[last_slot].arrive_as_warp(reporting_lane);
        dequantise(loader, next, next % 2 ? odd : even);
      }
      reporting_lane = 0;
      if (!kRunsOn) drain(last_slot);
    } while (left != 0);
    if (kRunsOn) drain(last_slot);
    pin(acc);
  }

  DEVICE int advance() {
    const int slot = ring_.slot;
    ring_.advance();
    panel_ring_.advance();
    return slot;
  }

  DEVICE void drain(int slot) const {
    wgmma_wait_group<0>();
    shared_.pipeline.empty[slot].arrive_as_warp();
  }

  DEVICE void wait_for_tokens() const {
    if constexpr (!K::kPrePass) ring_.wait_full(shared_.dequantised);
  }

  DEVICE uint32_t token_panels() const {
    if (K::kPrePass) return shared_address(shared_.buffers.codes[ring_.slot].tokens);
    return shared_address(shared_.panels[panel_ring_.slot]);
  }

  DEVICE void load(WeightLoader& loader, int step, int batch) const {
    if (batch == 0) ring_.wait_full(shared_.pipeline.full);
    const uint32_t codes = shared_address(shared_.buffers.codes[ring_.slot].weights);
    const uint32_t scales = shared_address(shared_.buffers.scales[ring_.slot].weights);
    loader.load(codes, scales, step, chunk_of(batch), wgmma_of(batch));
  }

  DEVICE static void dequantise(WeightLoader& loader, int batch, Batch& weights) {
    loader.dequantise(word_of(batch), weights);
    pin(weights);
  }

  template <int N>
  DEVICE static void issue(int batch, const Batch& weights, Accumulators& acc, uint64_t tokens) {
    const uint64_t panels = tokens + 2 * chunk_of(batch) * K::kPanelBytes / 16;
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < kBatchWords; ++i)
      multiply_word<Format::kElement, N>(acc[wgmma_of(batch)], weights[i], panels, K::kPanelBytes,
                                         word_of(batch) + i);
    wgmma_commit_group();
  }

  DEVICE void epilogue(const Tile& tile, const Accumulators& acc) {
    const int fragments = ceil_div(tile.tokens, Writer::kTokens);
    if (reduction_.begin(tile, fragments)) {
      send(acc, fragments);
      reduction_.wait();
    }
    store(tile, acc, fragments);
    reduction_.end();
  }

  DEVICE void send(const Accumulators& acc, int fragments) {
#pragma unroll
    for (int i = 0; i < K::kFragments; ++i) {
      if (i >= fragments) break;
#pragma unroll
      for (int p = 0; p < K::kProducts; ++p) reduction_.send(i, gather(acc, i, p), p);
    }
  }

  DEVICE void store(const Tile& tile, const Accumulators& acc, int fragments) {
    Writer writer(arguments_, tile, shared_.staging[warp_]);
#pragma unroll
    for (int i = 0; i < K::kFragments; ++i) {
      if (i >= fragments) break;
      if (!reduction_.owns(i)) continue;
      Fragment whole[K::kProducts];
#pragma unroll
      for (int p = 0; p < K::kProducts; ++p) {
        whole[p] = gather(acc, i, p);
        reduction_.collect(i, whole[p], p);
      }
      writer.write(combine(whole), i * Writer::kTokens, warp_ * K::kWide * 8);
    }
  }

  DEVICE static Fragment combine(const Fragment (&fragments)[K::kProducts]) {
    Fragment output;
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      float products[K::kProducts];
      for (int p = 0; p < K::kProducts; ++p)
        products[p] = fragments[p].values[j / 2][j % 2] * Format::kOutputScale;
      output.values[j / 2][j % 2] = K::Epilogue::combine(products);
    }
    return output;
  }

  // Register 4 j + 2 o + e of a wgmma holds its block o of 8 rows, and tokens from 8 j.
  DEVICE static Fragment gather(const Accumulators& acc, int index, int product) {
    Fragment fragment = {};
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const int j = (4 * index + block) / K::kWide;
      const int row_block = block % K::kWide * K::kProducts + product;
      if (8 * j >= K::block_m) break;
      for (int e = 0; e < 2; ++e)
        fragment.values[block][e] = acc[row_block / 2][4 * j + row_block % 2 * 2 + e];
    }
    return fragment;
  }

  const Arguments<K>& arguments_;
  Shared<K>& shared_;
  const int warp_;
  Ring<K::stages> ring_;
  Ring<K::wide_stages> panel_ring_;
  Reduction<K> reduction_;
};

}  // namespace fp4::sm90
