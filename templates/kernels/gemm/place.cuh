#pragma once

#include "../common/device.cuh"

namespace fp4 {

// A CTA's part in its cluster: split_k slices of k, each worked on by cta_group CTAs.
template <class K>
struct Place {
  static constexpr int kClusterSize = K::cta_group * K::split_k;

  DEVICE static int worker() { return blockIdx.x / kClusterSize; }
  DEVICE static int slice() { return blockIdx.x % kClusterSize / K::cta_group; }
  DEVICE static int half() { return blockIdx.x % K::cta_group; }
  DEVICE static int leader() { return slice() * K::cta_group; }
  DEVICE static uint16_t pair_mask() { return 0b11 << leader(); }
};

}  // namespace fp4
