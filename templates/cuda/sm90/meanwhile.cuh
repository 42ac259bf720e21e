// The wide copy, written inside the launch. Math warps write it while they wait for their first
// step. Until all of it can be there, which is for own_steps steps, a CTA widens its own tokens.
//
//   math warps -- written: one arrival from each --> a spare warp, which meets the other CTAs'
//   that warp --- complete: one arrival -----------> a widening warp, which now loads instead

DEVICE uint32_t ld_acquire(const uint32_t& from) {
  uint32_t value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(&from) : "memory");
  return value;
}

DEVICE void red_release_add(uint32_t& to, uint32_t value) {
  asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(&to), "r"(value) : "memory");
}

// Makes the writes to global memory that this thread has seen visible to TMA.
DEVICE void fence_proxy_async_global() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

template <class K>
struct WideCopy<K, false, true> {
  using Side = WideTokens<K, kChunkK>;

  Side maps[K::max_groups];
  uint4* copies[K::max_groups];
  uint4* encoded;  // where the first copy was when the maps were made
  uint32_t*
      meeting;  // every launch adds 2^31 in all, so the top bit changes when its last CTA comes

  void plan() { encoded = nullptr; }

  void prepare_launch(const Arguments<K>& arguments, int device) {
    const Schedule<K>& schedule = arguments.schedule;
    meeting = reserve_wide_copy(copies, schedule, device);
    if (copies[0] == encoded) return;
    for (int group = 0; group < schedule.groups; ++group)
      maps[group].encode(copies[group], nullptr, schedule.extent(group).m,
                         schedule.extent(group).k);
    encoded = copies[0];
  }

  DEVICE void write(const Arguments<K>& arguments, Shared<K>& shared, int warp) const {
    constexpr int kMost = sizeof(Octet) <= 32 ? 2 : 1;
    const int groups = K::max_groups > 1 ? arguments.schedule.groups : 1;
    uint32_t turn = warp * gridDim.x + blockIdx.x;
#pragma unroll 1
    for (int group = 0; group < groups; ++group)
      turn = write_wide_copy<kMost>(copies[group], arguments.addresses[group],
                                    arguments.schedule.extent(group), turn,
                                    gridDim.x * K::kMathWarps, shared.staging[warp]);
    shared.written.arrive_as_warp();
  }

  // Run by one thread. There are no more CTAs than SMs, so all of them come.
  DEVICE void announce(const Arguments<K>& arguments, Shared<K>& shared) const {
    maps[known<K>(arguments.start().group)].prefetch();
    const uint32_t before = ld_acquire(*meeting);
    shared.written.wait(0);
    red_release_add(*meeting, blockIdx.x == 0 ? (1u << 31) - (gridDim.x - 1) : 1);
    while ((ld_acquire(*meeting) ^ before) >> 31 == 0) continue;
    fence_proxy_async_global();
    shared.complete.arrive();
  }

  // Run by one warp, which arrives for all the widening warps.
  DEVICE void load(const Arguments<K>& arguments, Shared<K>& shared, const Tile& tile,
                   WideRing<K>& ring) const {
    const int bytes = Side::bytes(arguments.schedule.extent(tile.group).m, 0, 0);
    if (tile.steps > 0) shared.complete.wait(0);
#pragma unroll 1
    for (int step = tile.step; step < tile.step + tile.steps; ++step) {
      ring.wait_to_refill(shared);
      Barrier& widened = shared.widened[ring.stage.slot];
      if (lane_index() < K::widening_warps) widened.arrive_expect_tx(bytes / K::widening_warps);
      __syncwarp();
      if (elect_sync())
        maps[known<K>(tile.group)].load_codes(shared.wide[ring.wide.slot], tile.token, 0, step,
                                              widened.address());
      ring.advance();
    }
  }
};
