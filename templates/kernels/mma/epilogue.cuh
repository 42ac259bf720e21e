#pragma once

#include "../common/st_async.cuh"
#include "layout.cuh"

// From the warps' sums to C. A CTA first adds up its own warps'. If there are several slices, quad
// q then goes to slice q % slices, which adds up theirs. Both do so in a fixed order.

namespace fp4::mma {

template <class K>
DEVICE void store_quad(const Problem& problem, const Tile& tile, uint32_t quad, float4 acc) {
  const uint32_t weight = tile.weight + quad / K::kMmasM * 16 + lane_index() / 4 * 2;
  const uint32_t token = tile.token + quad % K::kMmasM * 8 + lane_index() % 4 * 2;
  uint32_t* pair = problem.c + uint64_t{token} * (problem.n / 2) + weight / 2;
  const uint32_t rows = weight < problem.n ? problem.a.m : 0;
  if (token < rows) pair[0] = cvt_bf16x2_f32(acc.x, acc.z);
  if (token + 1 < rows) pair[problem.n / 2] = cvt_bf16x2_f32(acc.y, acc.w);
}

template <int Most>
DEVICE float4 sum_of(const Quad* parts, uint32_t count = Most) {
  float4 total = parts[0][lane_index()];
#pragma unroll
  for (int i = 1; i < Most; ++i) {
    const float4 part = i < count ? parts[i][lane_index()] : float4{};
    total.x += part.x;
    total.y += part.y;
    total.z += part.z;
    total.w += part.w;
  }
  return total;
}

template <class K>
DEVICE void open_inbox(Shared<K>& shared, const Problem& problem) {
  if (threadIdx.x == 0) {
    const uint32_t owned = problem.over_slices(K::kQuads - slice<K>() + slices<K>() - 1);
    shared.inbox_full.init(1);
    shared.inbox_full.arrive_expect_tx(owned * (slices<K>() - 1) * sizeof(Quad));
    fence_mbarrier_init();
  }
  __syncwarp();
  cluster_arrive_relaxed();
}

// In an inbox, a quad's parts start at its number less the owner's.
template <class K>
DEVICE void send_quad(Shared<K>& shared, const Problem& problem, uint32_t quad, float4 acc) {
  const uint32_t first = problem.over_slices(quad) * slices<K>(), owner = quad - first;
  float4& slot = shared.inbox[first + slice<K>()][lane_index()];
  if (owner == slice<K>()) {
    slot = acc;  // and this same thread reads it back
  } else {
    st_async(mapa(shared_address(&slot), owner), acc, mapa(shared.inbox_full.address(), owner));
  }
}

template <class K>
DEVICE void store_inbox(Shared<K>& shared, const Problem& problem, const Tile& tile,
                        uint32_t warp) {
#pragma unroll 1
  for (uint32_t quad = warp; quad < K::kQuads; quad += K::warps) {
    const uint32_t first = problem.over_slices(quad) * slices<K>();
    if (quad - first != slice<K>()) continue;
    shared.inbox_full.wait(0);
    store_quad<K>(problem, tile, quad, sum_of<K::split_k>(&shared.inbox[first], slices<K>()));
  }
}

template <class K>
DEVICE void write_output(const Accumulators<K>& acc, Shared<K>& shared, const Problem& problem,
                         const Tile& tile, uint32_t warp) {
#pragma unroll
  for (int quad = 0; quad < K::kQuads; ++quad) {
    const float* own = &acc[quad / K::kMmasM][quad % K::kMmasM * 4];
    shared.partials[quad][warp][lane_index()] = {own[0], own[1], own[2], own[3]};
  }
  if constexpr (K::split_k > 1) cluster_wait();  // until every inbox is open
  __syncthreads();
#pragma unroll
  for (int first = 0; first < K::kQuads; first += K::warps) {
    const uint32_t quad = first + warp;
    if (quad >= K::kQuads) break;
    const float4 total = sum_of<K::warps>(shared.partials[quad]);
    if constexpr (K::split_k == 1) store_quad<K>(problem, tile, quad, total);
    if constexpr (K::split_k > 1) send_quad(shared, problem, quad, total);
  }
  if constexpr (K::split_k > 1) store_inbox(shared, problem, tile, warp);
}

}  // namespace fp4::mma
