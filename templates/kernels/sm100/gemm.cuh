#pragma once

#include "../gemm/launcher.cuh"
#include "epilogue.cuh"
#include "mma.cuh"

// The kernel: six warps in three roles, each walking the same tiles.
//
//   producer --> Pipeline --> MMA warp --> tensor memory --> four epilogue warps --> C

namespace fp4::sm100 {

// Every thread of the cluster meets here. In a cluster this orders no ordinary writes.
template <int ClusterSize>
DEVICE void sync_cluster() {
  __syncwarp();
  if constexpr (ClusterSize == 1) {
    __syncthreads();
  } else {
    cluster_arrive_relaxed();
    cluster_wait();
  }
}

// Where the MMA warp hands the address of tensor memory to the epilogue warps.
template <class K>
DEVICE TensorMemory<K> share_tensor_memory(const Shared<K>& shared) {
  tcgen05_fence_before_thread_sync();
  asm volatile("bar.sync 1, %0;" ::"n"((K::kEpilogueWarps + 1) * kWarpSize) : "memory");
  tcgen05_fence_after_thread_sync();
  return {shared.tensor_memory};
}

template <class Row>
__global__ void __launch_bounds__(Config<Row>::kThreads, 1)
    gemm(const __grid_constant__ Arguments<Config<Row>> arguments) {
  using K = Config<Row>;
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const int warp = warp_index();

  if (warp == K::kProducerWarp && elect_sync()) {
    arguments.prefetch_maps();
  } else if (threadIdx.x == 0) {
    init_all(shared.pipeline.full, 1);
    init_all(shared.pipeline.empty, 1);
    for (auto& product : shared.tmem_full) init_all(product, 1);
    init_all(shared.tmem_empty, K::cta_group * K::kEpilogueWarps);
    for (int i = 0; i < K::kEpilogueWarps; ++i) shared.reduction.init(i);
    fence_mbarrier_init();
  }
  // No CTA may signal another's barriers before they exist.
  sync_cluster<Place<K>::kClusterSize>();

  if (warp == K::kProducerWarp) {
    Producer<K> producer(arguments, shared.buffers, shared.pipeline);
    arguments.for_each_tile([&](const Tile& tile) { producer.load(tile); });
  } else if (warp == K::kMmaWarp) {
    tcgen05_alloc<K::cta_group>(shared.tensor_memory);  // while the first loads are under way
    MmaIssuer<K> mma(shared, share_tensor_memory(shared));
    if (Place<K>::half() == 0 && elect_sync()) {
      arguments.for_each_tile([&](const Tile& tile) { mma.multiply(tile); });
      mma.tail();
    }
  } else {
    EpilogueWarp<K> epilogue(arguments, shared, share_tensor_memory(shared), warp);
    arguments.for_each_tile([&](const Tile& tile) { epilogue.store(tile); });
    epilogue.reduction.tail();
  }

  // Nor may it free its tensor memory, or exit, while another still uses it.
  tcgen05_fence_before_thread_sync();
  sync_cluster<Place<K>::kClusterSize>();
  if (warp == K::kMmaWarp) {
    tcgen05_fence_after_thread_sync();
    tcgen05_dealloc<K::cta_group>(shared.tensor_memory);
  }
}

template <class Row>
struct Gemm {
  using K = Config<Row>;
  using Storage = Shared<K>;

  static auto kernel() { return gemm<Row>; }
};

template <class Row>
using Launcher = PersistentLauncher<Gemm<Row>>;

}  // namespace fp4::sm100
