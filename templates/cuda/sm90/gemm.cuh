// The kernel: one launch, with three roles that each go through the same tiles.
//
//                   +-- weights ---------------------------------+
//   loader --> Pipeline                                          +--> math warps --> C
//                   +-- tokens --> widening warps --> fp16 ring -+

template <class K>
__global__ void __launch_bounds__(K::kThreads, 1)
    gemm(const __grid_constant__ Arguments<K> arguments) {
  extern __shared__ __align__(1024) uint8_t memory[];
  // Through a shuffle, the address stays in a register; else the loops keep working it out.
  const uint32_t address = __shfl_sync(kWholeWarp, shared_address(memory), 0);
  auto& shared = *static_cast<Shared<K>*>(__cvta_shared_to_generic(address));
  const int warp = warp_index();

  if (warp == K::kLoaderWarp && elect_sync()) {
    arguments.prefetch(arguments.schedule.cuts[Place<K>::worker()].group);
  } else if (threadIdx.x == K::kThreads - 1) {
    shared.queue.init();
    shared.pipeline.init(K::kMathWarps);
    init_all(shared.widened, K::widening_warps);
    init_all(shared.multiplied, K::kMathWarps);
    for (auto& inbox : shared.inboxes) inbox.init();
    fence_mbarrier_init();
  }
  prefetch_first_step(arguments);
  sync_cluster<K::split_k>();

  if (warp < K::kMathWarps) {
    setmaxnreg<K::kLaunchRegisters, K::kMathRegisters>();
    MathWarp<K> math(arguments, shared, warp);
    shared.queue.for_each_tile([&](const Tile& tile) { math.compute(tile); });
    math.settle();
  } else if (warp < K::kLoaderWarp) {
    setmaxnreg<K::kLaunchRegisters, K::kWideningRegisters>();
    widen_tokens(shared, warp - K::kMathWarps);
  } else {
    setmaxnreg<K::kLaunchRegisters, K::kLoaderRegisters>();
    if (warp == K::kLoaderWarp) {
      Loader<K> loader(arguments, shared.buffers, shared.pipeline);
      shared.queue.for_each_tile([&](const Tile& tile) { loader.load(tile); });
    } else if (warp == K::kPlannerWarp && elect_sync()) {
      shared.queue.post_all(arguments);
    }
  }
}
