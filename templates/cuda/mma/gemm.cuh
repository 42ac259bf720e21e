// The kernel, and its launch.

namespace mma {

template <class K>
__global__ void __launch_bounds__(K::kThreads, 1) gemm(const __grid_constant__ Problem problem) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const uint32_t warp = warp_index(), first_block = slice<K>() * problem.slice_blocks;
  const Tile tile{blockIdx.x * K::block_m, blockIdx.y * K::block_n, first_block,
                  min(first_block + problem.slice_blocks, problem.a.blocks)};
  if constexpr (K::split_k > 1) open_inbox(shared, problem);

  Sums<K> sums = {};
  multiply<K>(sums, shared, problem, tile, warp);
  write_output<K>(sums, shared, problem, tile, warp);
}

template <class K>
class Launcher {
  static constexpr int kSharedBytes = sizeof(Shared<K>);
  static_assert(kSharedBytes <= kMaxSharedBytes, "the stages do not fit in shared memory");

 public:
  void run(const Addresses<1>& at, const Extent& extent, int device) {
    if (device != device_) prepare(device);
    const uint32_t m = extent.m, n = extent.n, blocks = extent.k / kBlockK;
    if (uint64_t{larger(m, n + 32)} * (blocks + 8) > UINT32_MAX)
      throw "A and B must have fewer than 2^37 elements";

    // As many slices as run in one wave, and have a step for each warp.
    dim3 grid(ceil_div(m, K::block_m), ceil_div(n, K::block_n));
    const int steps = ceil_div(blocks, 4);
    grid.z = smaller(K::split_k, ceil_div(steps, K::warps));
    while (grid.z > 1 && int64_t{grid.x} * grid.y > max_clusters_[grid.z]) --grid.z;

    Problem problem{{at.a, m, blocks},
                    static_cast<const uint4*>(at.b[0]),
                    static_cast<const uint8_t*>(at.sfb[0]),
                    reinterpret_cast<uint32_t*>(at.c),
                    n};
    problem.slice_blocks = 4 * ceil_div(steps, grid.z);
    problem.slices_inverse = ceil_div(1 << 16, grid.z);
    ClusterLaunch(grid, dim3(1, 1, grid.z), K::kThreads, kSharedBytes).start(gemm<K>, problem);
  }

 private:
  void prepare(int device) {
    check(cudaFuncSetAttribute(gemm<K>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
    int sms = 0;
    check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
    for (int size = 2; size <= K::split_k; ++size) {
      const dim3 cluster(1, 1, size);
      const int fit =
          ClusterLaunch(cluster, cluster, K::kThreads, kSharedBytes).max_clusters(gemm<K>);
      max_clusters_[size] = smaller(fit, sms / size);
    }
    device_ = device;
  }

  int device_ = -1;
  int max_clusters_[K::split_k + 1];
};

// Static, or the loader would share one launcher among all the submissions in a process.
template <class Row>
static const char* launch(const void* addresses, const Extent* extent, int, int device) {
  static thread_local Launcher<Kernel<Row>> launcher;
  return on_device(
      device, [&] { launcher.run(*static_cast<const Addresses<1>*>(addresses), *extent, device); });
}

}  // namespace mma
