// With many tokens, it pays to quantise them once, in a launch of their own. A warp takes one step
// of one octet, and writes it out in the order in which wgmma reads it.

struct PreparedTile {
  static constexpr int block_m = 8, kPanelBytes = 8 * 128, kWarps = 4;
};

__global__ __launch_bounds__(PreparedTile::kWarps* kWarpSize) void prepare_tokens(
    const __grid_constant__ Problem problem, uint4* prepared) {
  using K = PreparedTile;
  __shared__ __align__(1024) uint4 panels[K::kWarps][2][K::kPanelBytes / 16];
  const uint32_t warp = warp_index(), step = blockIdx.y * K::kWarps + warp;
  const uint32_t steps = (problem.blocks + 3) / 4;
  if (step >= steps) return;

  const Tile tile{blockIdx.x * K::block_m, 0, 0, problem.blocks};
  const uint32_t place = shared_address(panels[warp]);
  Tokens<K>(problem, tile).start_copy(place, 4 * step, 0, 0);
  cp_async_commit_group(), cp_async_wait_group<0>();
  quantise_in_place<K>(place);
  __syncwarp();
#pragma unroll
  for (uint32_t i = 0; i < 8; i += 2) {
    const uint32_t row = i + lane_index() / 16, unit = lane_index() % 16;
    if (tile.token + row < problem.m) {
      prepared[(uint64_t{tile.token + row} * steps + step) * 16 + unit] =
          panels[warp][unit / 8][swizzled<128>(row, unit % 8) / 16];
    }
  }
}

template <>
inline void quantise_ahead<separate>(Problem& problem, int device) {
  const int steps = ceil_div(problem.blocks, 4);
  auto* prepared = static_cast<uint4*>(scratch(size_t{problem.m} * steps * 256, device));
  const dim3 grid(ceil_div(problem.m, PreparedTile::block_m),
                  ceil_div(steps, PreparedTile::kWarps));
  prepare_tokens<<<grid, PreparedTile::kWarps * kWarpSize>>>(problem, prepared);
  check(cudaGetLastError());
  problem.a = reinterpret_cast<const uint4(*)[4]>(prepared);
  problem.a_blocks = 4 * steps;
}
