// With many tokens, it pays to widen them once, in a launch of their own.

template <class K>
struct Widening {
  static constexpr int kWarps = 4;

  struct {
    Addresses<K::products> at;
    Extent extent;
    uint4* wide;
  } groups[K::max_groups];
};

// A warp takes one octet. It widens that on a bench, in the order that the weights have.
template <class K>
__global__ void __launch_bounds__(Widening<K>::kWarps* kWarpSize)
    widen_all(const __grid_constant__ Widening<K> widening) {
  __shared__ __align__(1024) uint8_t benches[Widening<K>::kWarps][2][kOctetPanelBytes];
  const auto& [at, extent, wide] = widening.groups[known<K>(blockIdx.y)];
  const uint32_t warp = warp_index(), bench = shared_address(benches[warp]);
  const uint32_t chunks = ceil_div(extent.k, kChunkK);
  const uint32_t octet = blockIdx.x * Widening<K>::kWarps + warp;
  const uint32_t token = octet / chunks * 8, chunk = octet % chunks;
  if (token >= extent.m) return;

  widen_into<kOctetPanelBytes>(bench, fetch_octet(at, extent, token, chunk, bench));
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    const uint32_t row = i + lane_index() / 16, unit = lane_index() % 16;
    const uint32_t panel = bench + unit / 8 * kOctetPanelBytes;
    const uint4 values = ld_shared_v4(panel + swizzled<kPanelRowBytes>(row, unit % 8));
    if (token + row < extent.m) wide[(uint64_t{token + row} * chunks + chunk) * 16 + unit] = values;
  }
}

static thread_local Scratch wide_tokens[kMaxDevices];

template <class K>
void widen_beforehand(Arguments<K>& arguments, int device) {
  const Schedule<K>& schedule = arguments.schedule;
  size_t starts[K::max_groups + 1] = {};
  int octets = 0;
  for (int group = 0; group < schedule.groups; ++group) {
    const int m = schedule.extent(group).m, chunks = ceil_div(schedule.extent(group).k, kChunkK);
    starts[group + 1] = starts[group] + size_t{16} * m * chunks;
    octets = larger(octets, ceil_div(m, 8) * chunks);
  }
  Scratch& scratch = wide_tokens[device];
  scratch.reserve(starts[schedule.groups] * sizeof(uint4));

  Widening<K> widening;
  for (int group = 0; group < schedule.groups; ++group) {
    Addresses<K::products>& at = arguments.addresses[group];
    uint4* wide = static_cast<uint4*>(scratch.address()) + starts[group];
    aligned(at.a), aligned(at.sfa);
    widening.groups[group] = {at, schedule.extent(group), wide};
    at.a = wide;
  }
  const dim3 grid(ceil_div(octets, Widening<K>::kWarps), schedule.groups);
  widen_all<K><<<grid, Widening<K>::kWarps * kWarpSize>>>(widening);
  check(cudaGetLastError());
}
