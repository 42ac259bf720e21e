// With many tokens, it pays to quantise them once, in a launch of their own. It leaves them as
// wgmma reads them, one panel of all the tokens after another, so a tile's panel is one copy.

struct PreparedTile {
  static constexpr int block_m = 8, kPanelBytes = 8 * 128, kWarps = 4;
};

// A warp takes one step of one octet. Steps past the end of k are zero.
__global__ void __launch_bounds__(PreparedTile::kWarps* kWarpSize)
    prepare_tokens(const __grid_constant__ Problem problem, uint32_t steps) {
  using K = PreparedTile;
  __shared__ __align__(1024) uint4 panels[K::kWarps][2][K::kPanelBytes / 16];
  const uint32_t warp = warp_index(), step = blockIdx.y * K::kWarps + warp;
  if (step >= steps) return;

  const Tile tile{blockIdx.x * K::block_m, 0, 0, problem.blocks};
  const uint32_t place = shared_address(panels[warp]);
  Tokens<K>(problem, tile).start_copy(place, 4 * step, 0, 0);
  cp_async_commit_group(), cp_async_wait_group<0>();
  quantise_in_place<K>(place);
  __syncwarp();
#pragma unroll
  for (uint32_t i = 0; i < 4; ++i) {
    const uint32_t panel = i / 2, unit = i % 2 * kWarpSize + lane_index();
    const uint64_t row = uint64_t{2 * step + panel} * problem.m + tile.token;
    if (tile.token + unit / 8 < problem.m)
      problem.prepared[8 * row + unit] = panels[warp][panel][unit];
  }
}

template <class K>
struct Preparation<K, separate> {
  static void run(Problem& problem, int device) {
    const int steps = round_up(problem.blocks, K::kBlocks) / 4;
    problem.prepared = static_cast<uint4*>(scratch(size_t{problem.m} * steps * 256, device));
    problem.slice_blocks = round_up(problem.slice_blocks, K::kBlocks);
    const dim3 grid(ceil_div(problem.m, PreparedTile::block_m),
                    ceil_div(steps, PreparedTile::kWarps));
    prepare_tokens<<<grid, PreparedTile::kWarps * kWarpSize>>>(problem, steps);
    check(cudaGetLastError());
  }
};

DEVICE void cp_async_bulk(void* to, const void* from, uint32_t bytes, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(barrier.address())
      : "memory");
}

// The first warp copies tokens two chunks ahead, so the warps never meet and the tensor cores never
// run dry. Nor can the warps vote on a chunk's scales, so any may be large.
template <class K>
struct Loop<K, false, separate> {
  static constexpr int kSize = Shared<K>::kChunks;

  DEVICE static void run(Sums<K>& sums, Shared<K>& shared, const Problem& problem, const Tile& tile,
                         uint32_t warp) {
    Chunks<K> chunks(shared, problem, tile, warp);
    WeightChunk<K> next = {};
    chunks.load_weights(next, tile.first_block);
    if (threadIdx.x == 0)
      init_all(shared.arrived, 1), init_all(shared.multiplied, K::kWarps), fence_mbarrier_init();
    __syncthreads();

    Ring<kSize> filling, ring, done{kSize - 1};
    const auto copy_tokens = [&](uint32_t block) {
      if (warp > 0 || block >= tile.end_block) return;
      filling.wait_to_refill(shared.multiplied);
      if (elect_sync()) {
        const uint32_t bytes = 128 * min(problem.m - tile.token, K::block_m);
        shared.arrived[filling.slot].arrive_expect_tx(2 * K::kSteps * bytes);
#pragma unroll
        for (int panel = 0; panel < 2 * K::kSteps; ++panel) {
          const uint64_t row = uint64_t{block / 2 + panel} * problem.m + tile.token;
          cp_async_bulk(shared.chunks[filling.slot][panel / 2][panel % 2],
                        problem.prepared + 8 * row, bytes, shared.arrived[filling.slot]);
        }
      }
      filling.advance();
    };
    copy_tokens(tile.first_block), copy_tokens(tile.first_block + K::kBlocks);

    pin(sums);
#pragma unroll 1
    for (uint32_t block = tile.first_block; block < tile.end_block; block += K::kBlocks) {
      const WeightChunk<K> own = next;
      if (block + K::kBlocks < tile.end_block) chunks.load_weights(next, block + K::kBlocks);
      ring.wait(shared.arrived);
      chunks.template multiply<true>(sums, own, ring.slot, [&](int word) {
        if (word == 1 && block > tile.first_block) shared.multiplied[done.slot].arrive_as_warp();
        if (word == 3) copy_tokens(block + 2 * K::kBlocks);
      });
      ring.advance(), done.advance();
    }
    wgmma_wait_group<0>();
    pin(sums);
  }
};
