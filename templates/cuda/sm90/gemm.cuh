// NVFP4 GEMM on Hopper, in one launch and with no workspace.
//
// The operands are swapped: weights are wgmma's register operand, widened by the warps that
// multiply them, and tokens its shared one, so that N can follow each tile's tokens.
//
//                   +-- weights ---------------------------------+
//   loader --> Pipeline                                          +--> math warps --> C
//                   +-- tokens --> widening warps --> fp16 ring -+

template <class Row>
struct Kernel : Row {
  static constexpr bool swap = true;
  static constexpr int cta_group = 1;
  static constexpr int kScaleStages = Row::stages;
  static constexpr int kStepM = Row::step_m;
  static constexpr int kTokenPadding = Row::step_m;

  // Under about 48 tokens, widening the weights takes longer than multiplying them.
  static constexpr int kLeastCost = smaller(48, Row::block_m);
  static constexpr int kTileCost = 8;

  static constexpr int kChunks = Row::block_k / kChunkK;
  static constexpr int kLoaderWarp = Row::math_warps + Row::widening_warps;
  static constexpr int kThreads = (kLoaderWarp + 1) * kWarpSize;

  // A math warp has two octets of weights in each of its wgmmas. With two products, the first
  // octet is the gate's and the second holds the same rows of the other matrix.
  static constexpr int kOctets = Row::products * Row::block_n / 8 / Row::math_warps;
  static constexpr int kWide = kOctets / Row::products;
  static constexpr int kPatches = ceil_div(Row::block_m * kWide, 32);

  // The loader and the widening warps hand their spare registers to the math warps.
  static constexpr int kLaunchRegisters = 65536 / kThreads / 8 * 8;
  static constexpr int kFeedRegisters = Row::widening_warps == 3 ? 64 : 48;
  static constexpr int kMathRegisters =
      (kLaunchRegisters * (kLoaderWarp + 1) - kFeedRegisters * (Row::widening_warps + 1)) /
      Row::math_warps / 8 * 8;
};

//   widening warps -- widened: one arrival from each --> math warps
//   widening warps <-- multiplied: one from each ------- math warps
template <class K>
struct Shared {
  uint8_t chunks[K::wide_stages][K::block_m * kChunkK * 2];
  Buffers<K> buffers;
  Staging staging[K::math_warps];
  Inbox<K, K::kPatches> inboxes[K::math_warps];
  Pipeline<K> pipeline;
  Barrier widened[K::wide_stages];
  Barrier multiplied[K::wide_stages];
};

// The widening warps take a tile's octets of tokens in turn.
template <class K>
DEVICE void widen_tokens(const Arguments<K>& arguments, Shared<K>& shared, int warp) {
  constexpr int kStride = 8 * K::widening_warps;
  constexpr int kTurns = ceil_div(K::block_m, kStride);
  const uint32_t codes_offset = octet_codes<Tokens<K>>(8 * warp);
  const uint32_t chunk_offset = swizzled<128>(8 * warp + lane_index() % 8, lane_index() / 8);
  Ring<K::stages> ring;
  Ring<K::wide_stages> wide_ring;

  arguments.for_each_tile([&](const Tile& tile) {
    const int rows = tile.tokens - 8 * warp;
    uint32_t scale_offsets[kTurns];
#pragma unroll
    for (int i = 0; i < kTurns; ++i)
      scale_offsets[i] = octet_scales<Tokens<K>>(tile.token % kAtomRows + 8 * warp + i * kStride);

#pragma unroll 1
    for (int step = 0; step < tile.steps; ++step) {
      ring.wait(shared.pipeline.arrived);
      const uint32_t codes = shared_address(shared.buffers.codes[ring.slot].tokens) + codes_offset;
      const uint32_t scales = shared_address(shared.buffers.scales[ring.slot].tokens);

#pragma unroll 1
      for (int chunk = 0; chunk < K::kChunks; ++chunk) {
        Octet octets[kTurns];
#pragma unroll
        for (int i = 0; i < kTurns; ++i) {
          if (i * kStride < rows)
            octets[i].load((codes ^ 32 * chunk) + i * kStride * Tokens<K>::kRowBytes,
                           scales + chunk * kAtomBytes + scale_offsets[i]);
        }
        wide_ring.wait_to_refill(shared.multiplied);
        const uint32_t destination = shared_address(shared.chunks[wide_ring.slot]) + chunk_offset;
#pragma unroll
        for (int i = 0; i < kTurns; ++i) {
          if (i * kStride >= rows) break;
          octets[i].widen_scales();
#pragma unroll
          for (int half = 0; half < 2; ++half) {
            uint32_t halves[4];
            octets[i].widen_half(half, halves);
            stmatrix_x4<false>((destination ^ 64 * half) + i * kStride * 128, halves);
          }
        }
        fence_proxy_async();
        shared.widened[wide_ring.slot].arrive_as_warp();
        wide_ring.advance();
      }
      shared.pipeline.consumed[ring.slot].arrive_as_warp();
      ring.advance();
    }
  });
}

template <class K>
class MathWarp {
 public:
  DEVICE MathWarp(const Arguments<K>& arguments, Shared<K>& shared, int warp)
      : arguments_(arguments), shared_(shared), warp_(warp) {}

  // Picks the narrowest wgmma that holds the tile's tokens.
  template <int N = K::block_m>
  DEVICE void compute(const Tile& tile) {
    if constexpr (N > K::step_m) {
      if (tile.tokens <= N - K::step_m) return compute<N - K::step_m>(tile);
    }
    float sums[K::kOctets / 2][N / 2] = {};
    multiply(tile, sums);
    store(tile, sums);
  }

 private:
  // Each half of a chunk is widened while the tensor cores work on the half before it.
  template <int Size>
  DEVICE void multiply(const Tile& tile, float (&sums)[K::kOctets / 2][Size]) {
    using Side = Weights<K>;
    const int row = warp_ * K::kWide * 8;
    const uint32_t codes_offset = octet_codes<Side>(row);
    const uint32_t scales_offset = octet_scales<Side>(tile.weight % kAtomRows + row);
    Barrier* in_use = nullptr;  // to be told when the previous chunk's wgmmas have finished

    pin(sums);
#pragma unroll 1
    for (int step = 0; step < tile.steps; ++step) {
      ring_.wait(shared_.pipeline.arrived);
      const uint32_t codes = shared_address(shared_.buffers.codes[ring_.slot].weights);
      const uint32_t scales = shared_address(shared_.buffers.scales[ring_.slot].weights);

#pragma unroll 1
      for (int chunk = 0; chunk < K::kChunks; ++chunk) {
        Octet octets[K::kOctets];
#pragma unroll
        for (int i = 0; i < K::kOctets; ++i) {
          const int product = i % K::products, rows = i / K::products * 8;
          octets[i].load(((codes + codes_offset) ^ 32 * chunk) +
                             product * sizeof(typename Side::Codes) + rows * Side::kRowBytes,
                         scales + scales_offset + chunk * kAtomBytes +
                             product * sizeof(typename Side::Scales) + offset_in_atom(rows));
        }
        for (Octet& octet : octets) octet.widen_scales();
        const uint64_t tokens = wgmma_descriptor(shared_address(shared_.chunks[wide_ring_.slot]));

#pragma unroll
        for (int half = 0; half < 2; ++half) {
          uint32_t weights[K::kOctets][4];
#pragma unroll
          for (int i = 0; i < K::kOctets; ++i) octets[i].widen_half(half, weights[i]);
          pin(weights);
          if (half == 0) wide_ring_.wait(shared_.widened);
          issue(sums, weights, tokens + half * 64 / 16);
          wgmma_wait_group<1>();
          if (half == 0 && in_use) in_use->arrive_as_warp();
        }
        in_use = &shared_.multiplied[wide_ring_.slot];
        wide_ring_.advance();
      }
      shared_.pipeline.consumed[ring_.slot].arrive_as_warp();
      ring_.advance();
    }
    wgmma_wait_group<0>();
    pin(sums);
    if (in_use) in_use->arrive_as_warp();
  }

  // Multiplies 32 elements of k.
  template <int Size>
  DEVICE static void issue(float (&sums)[K::kOctets / 2][Size],
                           const uint32_t (&weights)[K::kOctets][4], uint64_t tokens) {
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < 4; k += 2) {
#pragma unroll
      for (int i = 0; i < K::kOctets; i += 2) {
        const auto &top = weights[i], &bottom = weights[i + 1];
        wgmma(sums[i / 2], {top[k], bottom[k], top[k + 1], bottom[k + 1]}, tokens + k);
      }
    }
    wgmma_commit_group();
  }

  template <int Size>
  DEVICE void store(const Tile& tile, const float (&sums)[K::kOctets / 2][Size]) {
    using Writer = PatchWriter<K, K::kWide>;
    constexpr int kPatches = ceil_div(2 * Size, Writer::kTokens);
    auto& inbox = shared_.inboxes[warp_];
    if constexpr (K::split_k > 1) {
      inbox.open(turn_, kPatches);
#pragma unroll
      for (int i = 0; i < kPatches; ++i) inbox.send(i, gather(sums, i));
      inbox.wait(turn_++);
    }
    const Writer writer(arguments_, tile, shared_.staging[warp_]);
#pragma unroll
    for (int i = 0; i < kPatches; ++i) {
      Patch patch = gather(sums, i);
      if (inbox.collect(i, patch)) writer.write(patch, i * Writer::kTokens, warp_ * K::kWide * 8);
    }
    inbox.close();
  }

  // Register 4 j + 2 o + e of a wgmma holds its octet o, and tokens from 8 j.
  template <int Size>
  DEVICE static Patch gather(const float (&sums)[K::kOctets / 2][Size], int index) {
    Patch patch = {};
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const int j = (4 * index + block) / K::kWide, octet = block % K::kWide * K::products;
      if (4 * j >= Size) break;
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const float* sum = &sums[octet / 2][4 * j + octet % 2 * 2 + e];
        float& value = patch.values[block][e] = sum[0] * kUndoWidening;
        if constexpr (K::products == 2) value = silu(value) * (sum[2] * kUndoWidening);
      }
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

template <class K>
__global__ __launch_bounds__(K::kThreads, 1)
    __cluster_dims__(K::split_k) void gemm(const __grid_constant__ Arguments<K> arguments) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const int warp = warp_index();

  if (warp == K::kLoaderWarp && elect_sync()) {
    arguments.prefetch(arguments.schedule.cuts[Place<K>::worker()].group);
  } else if (threadIdx.x == 0) {
    shared.pipeline.init(K::math_warps + K::widening_warps);
    init_all(shared.widened, K::widening_warps);
    init_all(shared.multiplied, K::math_warps);
    for (auto& inbox : shared.inboxes) inbox.init();
    fence_mbarrier_init();
  }
  sync_cluster<K::split_k>();

  if (warp < K::math_warps) {
    setmaxnreg<K::kLaunchRegisters, K::kMathRegisters>();
    MathWarp<K> math(arguments, shared, warp);
    arguments.for_each_tile([&](const Tile& tile) { math.compute(tile); });
  } else {
    setmaxnreg<K::kLaunchRegisters, K::kFeedRegisters>();
    if (warp < K::kLoaderWarp) {
      widen_tokens(arguments, shared, warp - K::math_warps);
    } else if (elect_sync()) {
      shared.pipeline.load(arguments, shared.buffers);
    }
  }
  // No CTA may leave while another can still signal its barriers.
  if constexpr (K::split_k > 1) sync_cluster<K::split_k>();
}
