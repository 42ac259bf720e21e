// The kernel, and its launch.

template <class K>
__global__ __launch_bounds__(K::kThreads, 1) void gemm(const __grid_constant__ Problem problem) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const uint32_t warp = warp_index(), slice = blockIdx.x % K::split_k;
  const uint32_t steps = (problem.blocks + 3) / 4;
  const Tile tile{blockIdx.x / K::split_k * K::block_m, blockIdx.y * K::block_n,
                  steps * slice / K::split_k * 4,
                  min(steps * (slice + 1) / K::split_k * 4, problem.blocks)};
  if constexpr (K::split_k > 1) cluster_arrive_relaxed();

  Sums<K> sums = {};
  Loop<K>::run(sums, shared, problem, tile, warp);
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
    Problem problem{static_cast<const uint4(*)[4]>(at.a),
                    static_cast<const uint4*>(at.b[0]),
                    static_cast<const uint8_t*>(at.sfb[0]),
                    reinterpret_cast<uint32_t*>(at.c),
                    m,
                    n,
                    blocks,
                    blocks};
    quantise_ahead<K::quantise>(problem, device);
    const dim3 grid(ceil_div(m, K::block_m) * K::split_k, ceil_div(n, K::block_n));
    ClusterLaunch<K::split_k>(grid, K::kThreads, sizeof(Shared<K>)).start(gemm<K>, problem);
  });
}
