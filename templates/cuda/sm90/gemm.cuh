// The kernel: three roles that each go through the same tiles.
//
//                   +-- weights ---------------------------------+
//   loader --> Pipeline                                          +--> math warps --> C
//                   +-- tokens --> widening warps --> wide ring -+
//
// If there is a wide copy of A, tokens come from that: through the pipeline if it was written
// beforehand, and straight into the wide ring if meanwhile.

// Each takes a while, so several warps divide them.
template <class K>
DEVICE void set_up_barriers(Shared<K>& shared, int warp) {
  if (warp < K::kMathWarps) shared.inboxes[warp].init();
  if (warp == K::kLoaderWarp) init_all(shared.pipeline.arrived, 1), shared.copied.init(kBoxThreads);
  if (warp == K::kLoaderWarp + 1) init_all(shared.pipeline.consumed, K::kMathWarps);
  if (warp == K::kLoaderWarp + 2) shared.queue.init();
  if (warp == K::kLoaderWarp + 3 && !K::kWidenedBefore) init_all(shared.widened, K::widening_warps);
  if (warp == K::kLoaderWarp - 1 && K::kWidenedMeanwhile)
    shared.written.init(K::kMathWarps), shared.complete.init(1);
  fence_mbarrier_init();
}

template <class K>
DEVICE void post_and_load(const Arguments<K>& arguments, Shared<K>& shared, int copied_steps) {
  Loader<K> loader(arguments, shared.buffers, shared.pipeline);
  Ring<TileQueue<K>::kSize> posts;
  int own_steps = K::own_steps - copied_steps;
  if (copied_steps) loader.advance();
  arguments.for_each_tile([&](Tile tile) {
    shared.queue.post(tile, posts);
    tile.take_steps(copied_steps);
    if constexpr (K::kWidenedMeanwhile) loader.load(tile.take_steps(own_steps));
    loader.template load<!K::kWidenedMeanwhile>(tile);
  });
  shared.queue.post(Tile{}, posts);
}

template <class K>
__global__ void __launch_bounds__(K::kThreads, 1)
    gemm(const __grid_constant__ Arguments<K> arguments) {
  extern __shared__ __align__(1024) uint8_t memory[];
  // Through a shuffle, the address stays in a register; else the loops keep working it out.
  const uint32_t address = __shfl_sync(kWholeWarp, shared_address(memory), 0);
  auto& shared = *static_cast<Shared<K>*>(__cvta_shared_to_generic(address));
  const int warp = warp_index();

  const FirstStep<K> first_step{arguments, shared};
  const bool copies = warp < kBoxThreads / kWarpSize;
  if (copies) first_step.start_copy();
  if (elect_sync()) {
    if (warp == K::kWarps - 1) arguments.prefetch_maps();
    set_up_barriers(shared, warp);
  }
  __syncthreads();
  if (copies) cp_async_arrive(shared.copied.address());
  if constexpr (K::split_k > 1) cluster_arrive_relaxed();

  if (warp < K::kMathWarps) {
    if constexpr (K::kWidenedMeanwhile)
      arguments.workspace.wide_copy.write(arguments, shared, warp);
    setmaxnreg<K::kLaunchRegisters, K::kMathRegisters>();
    // No CTA may signal another's inboxes before they exist.
    if constexpr (K::split_k > 1) cluster_wait();
    MathWarp<K> math(arguments, shared, warp);
    shared.queue.for_each_tile([&](const Tile& tile) { math.compute(tile); });
    math.settle();
  } else if (warp < K::kLoaderWarp) {
    setmaxnreg<K::kLaunchRegisters, K::kWideningRegisters>();
    if constexpr (!K::kWidenedBefore) widen_tokens(arguments, shared, warp - K::kMathWarps);
  } else {
    setmaxnreg<K::kLaunchRegisters, K::kLoaderRegisters>();
    if (warp == K::kLoaderWarp) {
      post_and_load(arguments, shared, first_step.exists());
    } else if (warp == K::kLoaderWarp + 1 && elect_sync()) {
      first_step.announce();
      if constexpr (K::kWidenedMeanwhile) arguments.workspace.wide_copy.announce(arguments, shared);
    }
  }
}
