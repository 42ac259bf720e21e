// From the warps' sums to C. Quad q belongs to slice q % slices. Every share goes to that slice's
// shared memory, and is added in a fixed order.

namespace mma {

DEVICE void store_quad(const Problem& problem, const Tile& tile, uint32_t slab, uint32_t octet,
                       float4 sums) {
  const uint32_t weight = tile.weight + 16 * slab + lane_index() / 4 * 2;
  const uint32_t token = tile.token + 8 * octet + lane_index() % 4 * 2;
  uint32_t* pair = problem.c + uint64_t{token} * (problem.n / 2) + weight / 2;
  const uint32_t rows = weight < problem.n ? problem.a.m : 0;
  if (token < rows) pair[0] = cvt_bf16x2_f32(sums.x, sums.z);
  if (token + 1 < rows) pair[problem.n / 2] = cvt_bf16x2_f32(sums.y, sums.w);
}

DEVICE void cluster_arrive_release() {
  asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
}

DEVICE void st_shared_cluster(uint32_t address, float4 quad) {
  asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address), "f"(quad.x),
               "f"(quad.y), "f"(quad.z), "f"(quad.w)
               : "memory");
}

template <class K>
DEVICE void write_output(const Sums<K>& sums, Shared<K>& shared, const Problem& problem,
                         const Tile& tile, uint32_t warp) {
  const uint32_t shares = slices<K>() * K::warps;
  if constexpr (K::split_k > 1) cluster_wait();  // until every CTA has started
#pragma unroll
  for (int i = 0; i < K::kSlabs * K::kOctets; ++i) {
    const float* own = &sums[i / K::kOctets][i % K::kOctets * 4];
    const float4 values{own[0], own[1], own[2], own[3]};
    const uint32_t index = K::split_k > 1 ? i * problem.slices_inverse >> 16 : i;
    float4& slot = shared.partials[index * shares + slice<K>() * K::warps + warp][lane_index()];
    if constexpr (K::split_k == 1) {
      slot = values;
    } else {
      st_shared_cluster(mapa(shared_address(&slot), i - index * slices<K>()), values);
    }
  }
  if constexpr (K::split_k == 1) {
    __syncthreads();
  } else {
    cluster_arrive_release(), cluster_wait();
  }
#pragma unroll
  for (int first = 0; first < K::kQuads; first += K::warps) {
    const uint32_t index = first + warp, quad = index * slices<K>() + slice<K>();
    if (quad >= K::kQuads) break;
    float4 total{};
#pragma unroll
    for (int share = 0; share < K::kShares; ++share) {
      const float4 part =
          share < shares ? shared.partials[index * shares + share][lane_index()] : float4{};
      total.x += part.x, total.y += part.y, total.z += part.z, total.w += part.w;
    }
    store_quad(problem, tile, quad / K::kOctets, quad % K::kOctets, total);
  }
}

}  // namespace mma
