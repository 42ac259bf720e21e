// The warps that widen weights, multiply, and write C.

template <class K>
class Exchange;

template <class K>
class MathWarp {
  using Writer = PatchWriter<K, K::kWide>;
  using Sums = float[K::kSlabs][K::block_m / 2];

  // A batch is one or two words of a slab, and each word feeds two wgmmas. A step's batches go
  // through its chunks, and within each through the warp's slabs.
  static constexpr int kBatchWords = K::batch / 2;
  static constexpr int kSlabBatches = kWords / kBatchWords;
  static constexpr int kChunkBatches = K::kSlabs * kSlabBatches;
  static constexpr int kBatches = K::kChunks * kChunkBatches;
  using Batch = WideWord[kBatchWords];

  DEVICE static int chunk_of(int batch) { return batch / kChunkBatches; }
  DEVICE static int slab_of(int batch) { return batch % kChunkBatches / kSlabBatches; }
  DEVICE static int word_of(int batch) { return batch % kSlabBatches * kBatchWords; }

 public:
  DEVICE MathWarp(const Arguments<K>& arguments, Shared<K>& shared, int warp)
      : arguments_(arguments), shared_(shared), warp_(warp) {}

  DEVICE void compute(const Tile& tile) {
    Sums sums = {};
    if (tile.steps > 0) {
      Slab<K> slab(tile, warp_ * K::kWide * 8);
      Batch first;
      load(slab, tile.step, 0);
      widen(slab, 0, first);
      multiply<K::block_m>(tile, sums, slab, first);
    }
    finish(tile, sums);
  }

  DEVICE void settle() { shared_.inboxes[warp_].settle(turn_); }

 private:
  // Each batch is widened while the tensor cores work on the one before it. If they run on from
  // one step into the next, a step is known to be consumed only a batch later. With several N,
  // ptxas would then serialise the wgmmas, so those loops drain at every step.
  template <int N>
  DEVICE void multiply(const Tile& tile, Sums& sums, Slab<K>& slab, Batch& even) {
    if constexpr (N > K::step_m) {
      if (tile.tokens <= N - K::step_m) return multiply<N - K::step_m>(tile, sums, slab, even);
    }
    constexpr bool kRunsOn = K::step_m == K::block_m;
    Batch odd;
    int step = tile.step, left = tile.steps;
    int last_slot = 0, reporting_lane = -1;  // the first step has none before it to report
#pragma unroll 1
    do {
      wait_for_tokens();
      const uint64_t tokens = wgmma_descriptor(wide_tokens());
#pragma unroll
      for (int batch = 0; batch < kBatches; ++batch) {
        const int next = (batch + 1) % kBatches;
        if (next == 0) last_slot = advance(), ++step, --left;
        if (word_of(next) == 0 && (next > 0 || left != 0)) load(slab, step, next);
        issue<N>(batch, batch % 2 ? odd : even, sums, tokens);
        wgmma_wait_group<1>();
        if (kRunsOn && batch == 0)
          shared_.pipeline.consumed[last_slot].arrive_as_warp(reporting_lane);
        widen(slab, next, next % 2 ? odd : even);
      }
      reporting_lane = 0;
      if (!kRunsOn) drain(last_slot);
    } while (left != 0);
    if (kRunsOn) drain(last_slot);
    pin(sums);
  }

  DEVICE int advance() {
    const int slot = ring_.slot;
    ring_.advance(), wide_ring_.advance();
    return slot;
  }

  DEVICE void drain(int slot) const {
    wgmma_wait_group<0>();
    shared_.pipeline.consumed[slot].arrive_as_warp();
  }

  DEVICE void wait_for_tokens() const {
    if constexpr (!K::kWidenedBefore) ring_.wait(shared_.widened);
  }

  DEVICE uint32_t wide_tokens() const {
    if (K::kWidenedBefore) return shared_address(shared_.buffers.codes[ring_.slot].tokens);
    return shared_address(shared_.wide[wide_ring_.slot]);
  }

  DEVICE void load(Slab<K>& slab, int step, int batch) const {
    if (batch == 0) ring_.wait(shared_.pipeline.arrived);
    const uint32_t codes = shared_address(shared_.buffers.codes[ring_.slot].weights);
    const uint32_t scales = shared_address(shared_.buffers.scales[ring_.slot].weights);
    slab.load(codes, scales, step, chunk_of(batch), slab_of(batch));
  }

  DEVICE static void widen(Slab<K>& slab, int batch, Batch& weights) {
    slab.widen(word_of(batch), weights);
    pin(weights);
  }

  template <int N>
  DEVICE static void issue(int batch, const Batch& weights, Sums& sums, uint64_t tokens) {
    const uint64_t panels = tokens + 2 * chunk_of(batch) * K::kPanelBytes / 16;
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < kBatchWords; ++i)
      multiply_word<N>(sums[slab_of(batch)], weights[i], panels, K::kPanelBytes,
                       word_of(batch) + i);
    wgmma_commit_group();
  }

  DEVICE void finish(const Tile& tile, const Sums& sums) {
    const int patches = ceil_div(tile.tokens, Writer::kTokens);
    if constexpr (K::share_k > 1) {
      Exchange<K> exchange(arguments_, shared_, tile, warp_, patches);
      if (exchange.needed()) send(exchange, sums, patches), exchange.wait();
      store(exchange, tile, sums, patches);
    } else {
      auto& inbox = shared_.inboxes[warp_];
      if constexpr (K::split_k > 1)
        inbox.open(turn_, patches), send(inbox, sums, patches), inbox.wait(turn_++);
      store(inbox, tile, sums, patches);
      inbox.close();
    }
  }

  template <class Post>
  DEVICE static void send(Post& post, const Sums& sums, int patches) {
#pragma unroll
    for (int i = 0; i < K::kPatches; ++i) {
      if (i >= patches) break;
#pragma unroll
      for (int p = 0; p < K::products; ++p) post.send(i, gather(sums, i, p), p);
    }
  }

  template <class Post>
  DEVICE void store(const Post& post, const Tile& tile, const Sums& sums, int patches) {
    Writer writer(arguments_, tile, shared_.staging[warp_]);
#pragma unroll
    for (int i = 0; i < K::kPatches; ++i) {
      if (i >= patches) break;
      if (!post.owns(i)) continue;
      Patch whole[K::products];
#pragma unroll
      for (int p = 0; p < K::products; ++p) {
        whole[p] = gather(sums, i, p);
        post.collect(i, whole[p], p);
      }
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        float& value = whole[0].values[j / 2][j % 2] *= kUndoWidening;
        if constexpr (K::products == 2)
          value = silu(value) * (whole[1].values[j / 2][j % 2] * kUndoWidening);
      }
      writer.write(whole[0], i * Writer::kTokens, warp_ * K::kWide * 8);
    }
  }

  // Register 4 j + 2 o + e of a wgmma holds its octet o, and tokens from 8 j.
  DEVICE static Patch gather(const Sums& sums, int index, int product) {
    Patch patch = {};
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const int j = (4 * index + block) / K::kWide;
      const int octet = block % K::kWide * K::products + product;
      if (8 * j >= K::block_m) break;
      for (int e = 0; e < 2; ++e)
        patch.values[block][e] = sums[octet / 2][4 * j + octet % 2 * 2 + e];
    }
    return patch;
  }

  const Arguments<K>& arguments_;
  Shared<K>& shared_;
  const int warp_;
  Ring<K::stages> ring_;
  Ring<K::wide_stages> wide_ring_;
  int turn_ = 0;
};
