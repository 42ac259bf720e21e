#pragma once

#include "dequantise_tile.cuh"
#include "grid_barrier.cuh"
#include "token_copy.cuh"

// Fused dequantisation: the copy of A is written inside the GEMM's launch, by consumers that are
// waiting for their first stage. Until all of it can be there, which is for own_steps steps, a CTA
// dequantises its own tokens.
//
//   consumers -- copy_written: one arrival from each --> the sync warp, which meets the other CTAs'
//   sync warp -- copy_ready: one arrival --------------> a dequantising warp, which now loads
//   instead

namespace fp4::sm90 {

// Makes the writes to global memory that this thread has seen visible to TMA.
DEVICE void fence_proxy_async_global() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

template <class K>
class FusedDequantiser : public CopyingDequantiser {
  using Copy = DenseTokens<K, kChunkK>;

 public:
  static constexpr bool kCooperative = true;

  void plan(const Schedule<K>&) { encoded_ = false; }

  void bind(const Arguments<K>& arguments, Context context) {
    for (int group = 0; group < arguments.schedule.groups; ++group) {
      const Extent& extent = arguments.schedule.extent(group);
      uint4* copy = carve<uint4>(context.workspace.scratch, token_copy_units(extent));
      if (encoded_ && copy == copies_[group]) continue;
      maps_[group].encode(copy, nullptr, extent.m, extent.k);
      copies_[group] = copy;
    }
    encoded_ = true;
    state_ = carve<StateHeader>(context.workspace.state);
  }

  DEVICE void run_consumer_warp(const Arguments<K>& arguments, Shared<K>& shared, int warp) const {
    constexpr int kMost = sizeof(typename K::Format::TokenFragment) <= 32 ? 2 : 1;
    const int groups = K::max_groups > 1 ? arguments.schedule.groups : 1;
    uint32_t turn = warp * gridDim.x + blockIdx.x;
#pragma unroll 1
    for (int group = 0; group < groups; ++group)
      turn = write_token_copy<typename K::Format, kMost>(
          copies_[group], arguments.addresses[group], arguments.schedule.extent(group), turn,
          gridDim.x * K::kConsumerWarps, shared.staging[warp]);
    shared.copy_written.arrive_as_warp();
  }

  DEVICE void run_sync_warp(const Arguments<K>& arguments, Shared<K>& shared) const {
    if (elect_sync()) {
      maps_[group_index<K>(arguments.start().group)].prefetch();
      const GridBarrier barrier(state_->token_copy_barrier, gridDim.x);
      shared.copy_written.wait(0);
      barrier.arrive_and_wait();
      fence_proxy_async_global();
      shared.copy_ready.arrive();
    }
    __syncwarp();
  }

  DEVICE void run_dequant_warp(const Arguments<K>& arguments, Shared<K>& shared, int warp) const {
    constexpr int kLoadingWarp = 2;  // on another warp scheduler than the producer
    DequantRing<K> ring;
    int own_steps = K::own_steps;
    shared.queue.for_each_tile([&](Tile tile) {
      dequantise_tile(shared, take_steps(tile, own_steps), warp, ring);
      if (warp == kLoadingWarp) load(arguments, shared, tile, ring);
    });
  }

 private:
  // Run by one warp, which arrives for all the dequantising warps.
  DEVICE void load(const Arguments<K>& arguments, Shared<K>& shared, const Tile& tile,
                   DequantRing<K>& ring) const {
    const int bytes = Copy::bytes(arguments.schedule.extent(tile.group).m, 0, 0);
    if (tile.steps > 0) shared.copy_ready.wait(0);
#pragma unroll 1
    for (int step = tile.step; step < tile.step + tile.steps; ++step) {
      ring.wait_empty(shared);
      Barrier& full = shared.dequantised[ring.stage.slot];
      if (lane_index() < K::widening_warps) full.arrive_expect_tx(bytes / K::widening_warps);
      __syncwarp();
      if (elect_sync())
        maps_[group_index<K>(tile.group)].load_codes(shared.panels[ring.panels.slot], tile.token, 0,
                                                     step, full.address());
      ring.advance();
    }
  }

  Copy maps_[K::max_groups];
  uint4* copies_[K::max_groups];
  StateHeader* state_;
  bool encoded_;
};

}  // namespace fp4::sm90
