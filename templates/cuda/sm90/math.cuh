// The warps that widen weights, multiply, and write C.

template <class K>
class Exchange;

template <class K>
class MathWarp {
  using Side = Weights<K>;
  using Writer = PatchWriter<K, K::kWide>;
  using Sums = float[K::kSlabs][K::block_m / 2];

  // A batch is one or two words of both octets of a slab, and each word feeds two wgmmas.
  static constexpr int kBatchWords = K::batch / 2;
  static constexpr int kBatchesPerSlab = Octet::kWords / kBatchWords;
  static constexpr int kBatches = K::kSlabs * kBatchesPerSlab;
  using Batch = uint32_t[kBatchWords][2][4];

 public:
  DEVICE MathWarp(const Arguments<K>& arguments, Shared<K>& shared, int warp)
      : arguments_(arguments), shared_(shared), warp_(warp) {}

  DEVICE void compute(const Tile& tile) {
    Sums sums = {};
    if (tile.steps > 0) {
      const int row = warp_ * K::kWide * 8;
      codes_offset_ = OctetPlace<Side>::codes(row);
      scales_offset_ = OctetPlace<Side>::scales(tile.weight % kAtomRows + row);
      Batch first;
      load_slab(0, 0);
      widen_batch(0, first);
      multiply<K::block_m>(tile, sums, first);
    }
    finish(tile, sums);
  }

  DEVICE void settle() { shared_.inboxes[warp_].settle(turn_); }

 private:
  // Each batch is widened while the tensor cores work on the one before it. No wgmma is left
  // running when the loop turns, or ptxas would set registers aside for every N at once.
  template <int N>
  DEVICE void multiply(const Tile& tile, Sums& sums, Batch& even) {
    if constexpr (N > K::step_m) {
      if (tile.tokens <= N - K::step_m) return multiply<N - K::step_m>(tile, sums, even);
    }
    Batch odd;
    uint32_t chunks_left = tile.steps * K::kChunks;
#pragma unroll 1
    do {
      const int chunk = chunks_left-- % K::kChunks;
      const uint32_t tokens = descriptor_start(shared_address(shared_.chunks[wide_ring_.slot]));
      wide_ring_.wait(shared_.widened);
#pragma unroll
      for (int batch = 0; batch < kBatches; ++batch) {
        const int next = (batch + 1) % kBatches;
        if (next == 0) {
          if (chunk == K::kChunks - 1) release_stage();
          if (chunks_left > 0) load_slab(chunks_left % K::kChunks, 0);
        } else if (next % kBatchesPerSlab == 0) {
          load_slab(chunk, next / kBatchesPerSlab);
        }
        issue<N>(batch, batch % 2 ? odd : even, sums, tokens);
        if (batch > 0) wgmma_wait_group<1>();
        widen_batch(next, next % 2 ? odd : even);
      }
      wgmma_wait_group<0>();
      shared_.multiplied[wide_ring_.slot].arrive_as_warp();
      wide_ring_.advance();
    } while (chunks_left > 0);
    pin(sums);
  }

  DEVICE void load_slab(int chunk, int slab) {
    if (chunk == 0 && slab == 0) ring_.wait(shared_.pipeline.arrived);
    const uint32_t codes =
        shared_address(shared_.buffers.codes[ring_.slot].weights) + (codes_offset_ ^ 16 * chunk);
    const uint32_t scales =
        shared_address(shared_.buffers.scales[ring_.slot].weights) + scales_offset_ + 2 * chunk;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int product = i % K::products, row = (2 * slab + i) / K::products * 8;
      octets_[i].load(codes + product * sizeof(typename Side::Codes) + row * Side::kRowBytes,
                      scales + product * sizeof(typename Side::Scales) + offset_in_atom(row));
    }
  }

  DEVICE void release_stage() {
    shared_.pipeline.consumed[ring_.slot].arrive_as_warp();
    ring_.advance();
  }

  DEVICE void widen_batch(int batch, Batch& weights) const {
#pragma unroll
    for (int i = 0; i < kBatchWords; ++i) {
      const int word = batch % kBatchesPerSlab * kBatchWords + i;
      octets_[0].widen_word(word, weights[i][0]);
      octets_[1].widen_word(word, weights[i][1]);
    }
    pin(weights);
  }

  template <int N>
  DEVICE static void issue(int batch, const Batch& weights, Sums& sums, uint32_t tokens) {
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < kBatchWords; ++i) {
      multiply_word<N>(sums[batch / kBatchesPerSlab], weights[i], tokens, Shared<K>::kPanelBytes,
                       batch % kBatchesPerSlab * kBatchWords + i);
    }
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
  uint32_t codes_offset_, scales_offset_;
  Octet octets_[2];
  int turn_ = 0;
};
