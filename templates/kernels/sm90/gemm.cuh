#pragma once

#include "../gemm/launcher.cuh"
#include "consumer.cuh"
#include "prologue.cuh"

// The kernel: three roles that each go through the same tiles.
//
//                     +-- weights ---------------------------------+
//   producer --> Pipeline                                          +--> consumers --> C
//                     +-- tokens --> dequantising warps --> panels +
//
// K::Dequantiser may put a dequantised copy of A in the workspace. Tokens then come from that:
// through the pipeline after a pre-pass, and straight into the panels if it is fused.

namespace fp4::sm90 {

// Each takes a while, so several warps divide them.
template <class K>
DEVICE void init_barriers(Shared<K>& shared, int warp) {
  if (warp < K::kConsumerWarps) shared.reduction.init(warp);
  if (warp == K::kProducerWarp) {
    init_all(shared.pipeline.full, 1);
    shared.prologue_landed.init(kBoxThreads);
  }
  if (warp == K::kProducerWarp + 1) init_all(shared.pipeline.empty, K::kConsumerWarps);
  if (warp == K::kProducerWarp + 2) shared.queue.init();
  if (warp == K::kProducerWarp + 3 && !K::kPrePass) init_all(shared.dequantised, K::widening_warps);
  if (warp == K::kProducerWarp - 1 && K::kFused) {
    shared.copy_written.init(K::kConsumerWarps);
    shared.copy_ready.init(1);
  }
  fence_mbarrier_init();
}

template <class K>
DEVICE void produce(const Arguments<K>& arguments, Shared<K>& shared, int prologue_steps) {
  Producer<K> producer(arguments, shared.buffers, shared.pipeline);
  Ring<TileQueue<K>::kSize> pushed;
  int own_steps = K::own_steps - prologue_steps;
  if (prologue_steps) producer.advance();
  arguments.for_each_tile([&](Tile tile) {
    shared.queue.push(tile, pushed);
    take_steps(tile, prologue_steps);
    if constexpr (K::kFused) producer.load(take_steps(tile, own_steps));
    producer.template load</*WithTokens=*/!K::kFused>(tile);
  });
  shared.queue.push(Tile{}, pushed);
}

template <class Row>
__global__ void __launch_bounds__(Config<Row>::kThreads, 1)
    gemm(const __grid_constant__ Arguments<Config<Row>> arguments) {
  using K = Config<Row>;
  extern __shared__ __align__(1024) uint8_t memory[];
  // Through a shuffle, the address stays in a register; else the loops keep working it out.
  const uint32_t address = __shfl_sync(kWholeWarp, shared_address(memory), 0);
  auto& shared = *static_cast<Shared<K>*>(__cvta_shared_to_generic(address));
  const auto& dequantiser = arguments.workspace.dequantiser;
  const int warp = warp_index();

  const Prologue<K> prologue{arguments, shared};
  const bool copies = warp < kBoxThreads / kWarpSize;
  if (copies) prologue.start_copy();
  if (elect_sync()) {
    if (warp == K::kWarps - 1) arguments.prefetch_maps();
    init_barriers(shared, warp);
  }
  __syncthreads();
  if (copies) cp_async_arrive(shared.prologue_landed.address());
  if constexpr (K::split_k > 1) cluster_arrive_relaxed();

  if (warp < K::kConsumerWarps) {
    dequantiser.run_consumer_warp(arguments, shared, warp);
    setmaxnreg<K::kLaunchRegisters, K::kConsumerRegisters>();
    // No CTA may signal another's barriers before they exist.
    if constexpr (K::split_k > 1) cluster_wait();
    Consumer<K> consumer(arguments, shared, warp);
    shared.queue.for_each_tile([&](const Tile& tile) { consumer.compute(tile); });
    consumer.tail();
  } else if (warp < K::kProducerWarp) {
    setmaxnreg<K::kLaunchRegisters, K::kDequantRegisters>();
    dequantiser.run_dequant_warp(arguments, shared, warp - K::kConsumerWarps);
  } else {
    setmaxnreg<K::kLaunchRegisters, K::kProducerRegisters>();
    if (warp == K::kProducerWarp) {
      produce(arguments, shared, prologue.exists());
    } else if (warp == K::kProducerWarp + 1) {
      if (elect_sync()) prologue.announce();
    } else if (warp == K::kProducerWarp + 2) {
      // The sync warp. The copy of A is needed first.
      dequantiser.run_sync_warp(arguments, shared);
      if constexpr (K::share_k > 1) Reduction<K>::start_epoch(arguments, shared);
    }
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

}  // namespace fp4::sm90
