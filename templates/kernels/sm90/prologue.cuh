#pragma once

#include "layout.cuh"

// TMA's first bytes come a whole step's time later than plain loads would: it waits for barriers,
// the schedule and tensor maps. So consumers fetch a CTA's first step, and the producer the rest.
//
//   consumers -- prologue_landed: one arrival from each thread --> a spare warp -- full --> all

namespace fp4::sm90 {

template <class K>
struct Prologue {
  const Arguments<K>& arguments;
  Shared<K>& shared;

  // A slice may have no part in its first tile.
  DEVICE bool exists() const {
    return K::split_k == 1 || step(Place<K>::slice()) < step(Place<K>::slice() + 1);
  }

  DEVICE void start_copy() const {
    if (!exists()) return;
    const Cut& cut = arguments.start();
    const auto& [tokens, weights] = arguments.inputs[group_index<K>(cut.group)];
    const auto& at = arguments.addresses[group_index<K>(cut.group)];
    const Extent& extent = arguments.schedule.extent(cut.group);
    const uint32_t m = extent.m, n = extent.n, k = extent.k;
    const uint32_t token = cut.token, weight = cut.strip * K::block_n,
                   first = step(Place<K>::slice());

    auto& codes = shared.buffers.codes[0];
    auto& scales = shared.buffers.scales[0];
#pragma unroll
    for (int p = 0; p < K::kProducts; ++p)
      copy_step(weights[p], {at.b[p], at.sfb[p], n, k, weight, first}, codes.weights[p],
                scales.weights[p]);
    copy_step(tokens, {at.a, at.sfa, m, k, token, first}, codes.tokens, scales.tokens);
  }

  // Run by one thread.
  DEVICE void announce() const {
    shared.prologue_landed.wait(0);
    if constexpr (K::kPrePass) fence_proxy_async();  // wgmma reads these tokens
    if (exists()) shared.pipeline.full[0].arrive();
  }

  DEVICE uint32_t step(int slice) const {
    const Cut& cut = arguments.start();
    return cut.step + uint32_t(arguments.schedule.steps(cut.group)) * slice / K::split_k;
  }
};

}  // namespace fp4::sm90
