// The kernel: six warps in three roles, each walking the same tiles.
//
//   loader --> Pipeline --> MMA thread --> tensor memory --> four epilogue warps --> C

// Where the MMA warp hands the address of tensor memory to the epilogue warps.
template <class K>
DEVICE TensorMemory<K> share_tensor_memory(const Shared<K>& shared) {
  tcgen05_fence_before_thread_sync();
  asm volatile("bar.sync 1, %0;" ::"n"((K::kEpilogueWarps + 1) * kWarpSize) : "memory");
  tcgen05_fence_after_thread_sync();
  return {shared.tensor_memory};
}

template <class K>
__global__ void __launch_bounds__(K::kThreads, 1)
    gemm(const __grid_constant__ Arguments<K> arguments) {
  extern __shared__ __align__(1024) uint8_t memory[];
  auto& shared = *reinterpret_cast<Shared<K>*>(memory);
  const int warp = warp_index();

  if (warp == K::kLoaderWarp && elect_sync()) {
    arguments.prefetch_maps();
  } else if (threadIdx.x == 0) {
    shared.pipeline.init(1);
    init_all(shared.summed, 1);
    init_all(shared.gate_summed, 1);
    init_all(shared.drained, K::cta_group * K::kEpilogueWarps);
    for (auto& inbox : shared.inboxes) inbox.init();
    fence_mbarrier_init();
  }
  // No CTA may signal another's barriers before they exist.
  sync_cluster<Place<K>::kClusterSize>();

  if (warp == K::kLoaderWarp) {
    Loader<K> loader(arguments, shared.buffers, shared.pipeline);
    arguments.for_each_tile([&](const Tile& tile) { loader.load(tile); });
  } else if (warp == K::kMmaWarp) {
    tcgen05_alloc<K::cta_group>(shared.tensor_memory);  // while the first loads are under way
    MmaThread<K> mma(shared, share_tensor_memory(shared));
    if (Place<K>::half() == 0 && elect_sync()) {
      arguments.for_each_tile([&](const Tile& tile) { mma.multiply(tile); });
      mma.settle();
    }
  } else {
    EpilogueWarp<K> epilogue(arguments, shared, share_tensor_memory(shared), warp);
    arguments.for_each_tile([&](const Tile& tile) { epilogue.drain(tile); });
    epilogue.settle();
  }

  // Nor may it free its tensor memory, or leave, while another still uses it.
  tcgen05_fence_before_thread_sync();
  sync_cluster<Place<K>::kClusterSize>();
  if (warp == K::kMmaWarp) {
    tcgen05_fence_after_thread_sync();
    tcgen05_dealloc<K::cta_group>(shared.tensor_memory);
  }
}
