// A tensor map takes as long to fetch as data does, and TMA waits for one before it asks for the
// other. So as the kernel starts, a thread for each row asks L2 for that row's first step.

DEVICE void prefetch_l2(const void* base, uint64_t offset) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const uint8_t*>(base) + offset));
}

template <class K>
DEVICE void prefetch_first_step(const Arguments<K>& arguments) {
  const Cut& cut = arguments.schedule.cuts[Place<K>::worker()];
  const Extent& extent = arguments.schedule.extents[cut.group];
  const auto& at = arguments.addresses[cut.group];
  const uint32_t steps = uint32_t(extent.k) / K::block_k;
  const uint32_t step = cut.step + steps * Place<K>::slice() / K::split_k;

  const auto prefetch = [&](const void* codes, const void* scales, uint32_t row, uint32_t rows) {
    if (row >= rows) return;
    prefetch_l2(codes, (uint64_t{row} * steps + step) * (K::block_k / 2));
    const uint64_t block = uint64_t{row / kAtomRows} * steps + step;
    prefetch_l2(scales, (block * kAtomRows + row % kAtomRows) * (K::block_k / 16));
  };
  const uint32_t product = threadIdx.x / K::block_n, token = threadIdx.x - K::products * K::block_n;
  if (product < K::products) {
    const uint32_t weight = cut.strip * K::block_n + threadIdx.x % K::block_n;
    prefetch(at.b[product], at.sfb[product], weight, extent.n);
  } else if (token < K::block_m) {
    prefetch(at.a, at.sfa, cut.token + token, extent.m);
  }
}
