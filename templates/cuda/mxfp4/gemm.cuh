// The kernel. While one chunk of block_k is multiplied, the next is on its way into registers, and
// the weights of the one after that into L2.

// Each word of weights is widened while the tensor cores work on the one before it.
template <class K, bool LargeScales>
DEVICE void multiply_chunk(Sums<K>& sums, Weights<K>& weights, uint32_t chunk, uint32_t next_block,
                           bool more) {
  uint32_t widened[2][2][4];
#pragma unroll
  for (int step = 0; step < Weights<K>::kSteps; ++step) {
    const uint32_t panels = chunk + 2 * weights.place(step) * Shared<K>::kPanelBytes;
#pragma unroll
    for (int i = 0; i < K::kSlabs * WeightBlock::kWords; ++i) {
      const int slab = i / WeightBlock::kWords, word = i % WeightBlock::kWords;
      auto& rows = widened[i % 2];
      if (step > 0 || i > 1) wgmma_wait_group<1>();
      for (int row = 0; row < 2; ++row)
        weights.blocks[step][slab][row].template widen<LargeScales>(word, rows[row]);
      pin(rows);
      wgmma_fence();
      multiply_word<K::block_m>(sums[slab], rows, descriptor_start(panels), Shared<K>::kPanelBytes,
                                word);
      wgmma_commit_group();
      if (word == WeightBlock::kWords - 1 && more) {
        weights.load(next_block, step, slab);
        weights.prefetch(next_block + K::kBlocks, step, slab);
      }
    }
  }
  wgmma_wait_group<0>();
  pin(sums);
}

template <class K>
__global__ __launch_bounds__(K::kThreads, 1)
    __cluster_dims__(K::split_k) void gemm(const __grid_constant__ Problem problem) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const uint32_t warp = warp_index(), slice = blockIdx.x % K::split_k;
  const uint32_t steps = (problem.blocks + 3) / 4;
  const uint32_t end = min(steps * (slice + 1) / K::split_k * 4, problem.blocks);
  const Tile tile{blockIdx.x / K::split_k * K::block_m, blockIdx.y * K::block_n,
                  steps * slice / K::split_k * 4, max(end, 1u) - 1};

  Weights<K> weights(problem, tile, warp);
  Tokens<K> tokens(problem, tile, warp);
  tokens.load(tile.first_block);
#pragma unroll
  for (int i = 0; i < Weights<K>::kSteps * K::kSlabs; ++i)
    weights.load(tile.first_block, i / K::kSlabs, i % K::kSlabs);
  if (tile.first_block + K::kBlocks < end) {
#pragma unroll
    for (int i = 0; i < Weights<K>::kSteps * K::kSlabs; ++i)
      weights.prefetch(tile.first_block + K::kBlocks, i / K::kSlabs, i % K::kSlabs);
  }
  if constexpr (K::split_k > 1) cluster_arrive_relaxed();

  Sums<K> sums = {};
#pragma unroll 1
  for (uint32_t block = tile.first_block, buffer = 0; block < end; buffer ^= 1) {
    const uint32_t chunk = shared_address(shared.chunks[buffer]);
    tokens.quantise_into(chunk);
    fence_proxy_async();
    block += K::kBlocks;
    if (block < end) tokens.load(block);
    if (__syncthreads_or(weights.has_large_scales())) {
      multiply_chunk<K, true>(sums, weights, chunk, block, block < end);
    } else {
      multiply_chunk<K, false>(sums, weights, chunk, block, block < end);
    }
  }
  write_output<K>(sums, shared, problem, tile, slice, warp);
}

template <class Row>
static const char* launch(const void* addresses, const Extent* extent, int, int device) {
  using K = Kernel<Row>;
  static_assert(sizeof(Shared<K>) <= kMaxSharedBytes, "block_k is past the limit on shared memory");
  static thread_local int prepared_device = -1;
  return on_device(device, [&] {
    if (device != prepared_device) {
      check(cudaFuncSetAttribute(gemm<K>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 sizeof(Shared<K>)));
      prepared_device = device;
    }
    const auto& at = *static_cast<const Addresses<1>*>(addresses);
    const uint32_t m = extent->m, n = extent->n, blocks = extent->k / kBlockK;
    if (uint64_t{larger(m, n + 32)} * (blocks + 8) > UINT32_MAX)
      throw "A and B must have fewer than 2^37 elements";
    const Problem problem{static_cast<const uint4(*)[4]>(at.a),
                          static_cast<const uint4*>(at.b[0]),
                          static_cast<const uint8_t*>(at.sfb[0]),
                          reinterpret_cast<uint32_t*>(at.c),
                          m,
                          n,
                          blocks};
    const dim3 grid(ceil_div(m, K::block_m) * K::split_k, ceil_div(n, K::block_n));
    gemm<K><<<grid, K::kThreads, sizeof(Shared<K>)>>>(problem);
    check(cudaGetLastError());
  });
}
