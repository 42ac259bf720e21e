#pragma once

#include "../common/arithmetic.cuh"
#include "../common/occupancy.cuh"
#include "epilogue.cuh"
#include "multiply.cuh"

// The kernel, and its launch.

namespace fp4::mma {

template <class Row>
__global__ void __launch_bounds__(Config<Row>::kThreads, 1)
    gemm(const __grid_constant__ Problem problem) {
  using K = Config<Row>;
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const uint32_t warp = warp_index(), first_block = slice<K>() * problem.slice_blocks;
  const Tile tile{blockIdx.x * K::block_m, problem.first_weight + blockIdx.y * K::block_n,
                  first_block, min(first_block + problem.slice_blocks, problem.a.blocks)};
  if constexpr (K::split_k > 1) open_inbox(shared, problem);

  Accumulators<K> acc = {};
  multiply<K>(acc, shared, problem, tile, warp);
  write_output<K>(acc, shared, problem, tile, warp);
}

template <class Row>
class Launcher {
  using K = Config<Row>;

  static constexpr int kMaxGridY = 65535;

 public:
  static constexpr int kSharedBytes = sizeof(Shared<K>);
  static_assert(kSharedBytes <= kMaxSharedBytes, "the stages do not fit in shared memory");

  static WorkspaceBytes workspace_bytes(const Extent*, int) { return {}; }

  void run(const void* addresses, const Extent* extent, int, const Context& context) {
    if (context.device != device_) prepare(context.device);
    const auto& at = *static_cast<const Addresses<1>*>(addresses);
    const uint32_t m = extent->m, n = extent->n, blocks = extent->k / kMxBlock;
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
    for (; problem.first_weight < n; problem.first_weight += kMaxGridY * K::block_n) {
      grid.y = smaller(ceil_div(n - problem.first_weight, K::block_n), kMaxGridY);
      const LaunchShape shape{grid, K::kThreads, kSharedBytes, dim3(1, 1, grid.z)};
      launch_kernel(gemm<Row>, shape, context, problem);
    }
  }

 private:
  void prepare(int device) {
    check(
        cudaFuncSetAttribute(gemm<Row>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
    int sms = 0;
    check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
    for (int size = 2; size <= K::split_k; ++size) {
      const int fit = max_active_clusters(gemm<Row>, dim3(1, 1, size), K::kThreads, kSharedBytes);
      max_clusters_[size] = smaller(fit, sms / size);
    }
    device_ = device;
  }

  int device_ = -1;
  int max_clusters_[K::split_k + 1];
};

}  // namespace fp4::mma
