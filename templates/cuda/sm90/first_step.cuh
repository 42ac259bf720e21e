// TMA's first bytes come a whole step's time later than plain loads would: it waits for barriers,
// the schedule and tensor maps. So math warps fetch a CTA's first step, and the loader the rest.
//
//   math warps -- copied: one arrival from each thread --> a spare warp -- arrived --> readers

template <class K>
struct FirstStep {
  const Arguments<K>& arguments;
  Shared<K>& shared;

  // A slice may have no part in its first tile.
  DEVICE bool exists() const {
    return K::split_k == 1 || step(Place<K>::slice()) < step(Place<K>::slice() + 1);
  }

  DEVICE void start_copy() const {
    if (!exists()) return;
    const Cut& cut = arguments.start();
    const auto& [tokens, weights] = arguments.inputs[known<K>(cut.group)];
    const auto& at = arguments.addresses[known<K>(cut.group)];
    const Extent& extent = arguments.schedule.extent(cut.group);
    const uint32_t m = extent.m, n = extent.n, k = extent.k;
    const uint32_t token = cut.token, weight = cut.strip * K::block_n,
                   first = step(Place<K>::slice());

    auto& codes = shared.buffers.codes[0];
    auto& scales = shared.buffers.scales[0];
#pragma unroll
    for (int p = 0; p < K::products; ++p)
      copy_step(weights[p], {at.b[p], at.sfb[p], n, k, weight, first}, codes.weights[p],
                scales.weights[p]);
    copy_step(tokens, {at.a, at.sfa, m, k, token, first}, codes.tokens, scales.tokens);
  }

  // Run by one thread.
  DEVICE void announce() const {
    shared.copied.wait(0);
    if constexpr (K::kWidenedBefore) fence_proxy_async();  // wgmma reads these tokens
    if (exists()) shared.pipeline.arrived[0].arrive();
  }

  DEVICE uint32_t step(int slice) const {
    const Cut& cut = arguments.start();
    return cut.step + uint32_t(arguments.schedule.steps(cut.group)) * slice / K::split_k;
  }
};
