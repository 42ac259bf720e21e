// With many tokens, it pays to write the wide copy in a launch of its own.

template <class K>
struct Widening {
  static constexpr int kWarps = 4;

  Addresses<K::products> addresses[K::max_groups];
  Extent extents[K::max_groups];
  uint4* copies[K::max_groups];
};

template <class K>
__global__ void __launch_bounds__(Widening<K>::kWarps* kWarpSize)
    widen_all(const __grid_constant__ Widening<K> widening) {
  constexpr int kWarps = Widening<K>::kWarps;
  __shared__ Staging staging[kWarps];
  const int group = known<K>(blockIdx.y), warp = warp_index();
  write_wide_copy<1>(widening.copies[group], widening.addresses[group], widening.extents[group],
                     blockIdx.x * kWarps + warp, gridDim.x * kWarps, staging[warp]);
}

template <class K>
struct WideCopy<K, true, false> {
  void plan() {}

  // Points the arguments at the copy.
  void prepare_launch(Arguments<K>& arguments, int device) {
    const Schedule<K>& schedule = arguments.schedule;
    Widening<K> widening;
    reserve_wide_copy(widening.copies, schedule, device);
    int octets = 0;
    for (int group = 0; group < schedule.groups; ++group) {
      Addresses<K::products>& at = arguments.addresses[group];
      aligned(at.a), aligned(at.sfa);
      widening.addresses[group] = at, widening.extents[group] = schedule.extent(group);
      at.a = widening.copies[group];
      octets = larger(octets, octets_in(schedule.extent(group)));
    }
    const dim3 grid(ceil_div(octets, Widening<K>::kWarps), schedule.groups);
    widen_all<K><<<grid, Widening<K>::kWarps * kWarpSize>>>(widening);
    check(cudaGetLastError());
  }
};
