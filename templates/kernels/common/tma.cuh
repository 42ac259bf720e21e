#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include "cluster.cuh"
#include "context.cuh"

// Tensor maps, and the loads that go through them. Whatever lies out of range arrives as zeros.

namespace fp4 {

// Asking the runtime for the driver's functions spares linking against the driver.
template <class Function>
Function from_driver(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
  if (!function) throw "the driver lacks tensor maps";
  return reinterpret_cast<Function>(function);
}

// Quicker than encoding the map again.
inline void replace_address(CUtensorMap& map, const void* address) {
  static const auto replace =
      from_driver<PFN_cuTensorMapReplaceAddress_v12000>("cuTensorMapReplaceAddress");
  if (replace(&map, const_cast<void*>(aligned(address)))) throw "the driver refused an address";
}

template <int Rank>
struct TensorView {
  CUtensorMapDataType type;
  CUtensorMapSwizzle swizzle;
  uint64_t sizes[Rank];
  uint64_t strides[Rank];  // in bytes, from the second dimension on
  uint32_t box[Rank];

  void encode(CUtensorMap& map, const void* address) const {
    static const auto encoder =
        from_driver<PFN_cuTensorMapEncodeTiled_v12000>("cuTensorMapEncodeTiled");
    constexpr uint32_t kEveryElement[] = {1, 1, 1, 1, 1};
    if (encoder(&map, type, Rank, const_cast<void*>(aligned(address)), sizes, strides, box,
                kEveryElement, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
      throw "the driver refused a tensor map";
  }
};

DEVICE void prefetch_tensormap(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

// With CtaGroup 2, the bytes may be reported to a barrier in the pair's other CTA.
template <int CtaGroup>
struct Tma {
  static constexpr char kGroup[] = "";
};

template <>
struct Tma<2> {
  static constexpr char kGroup[] = ".cta_group::2";
};

template <int CtaGroup>
DEVICE void tma_load_3d(void* destination, const CUtensorMap& map, int x, int y, int z,
                        uint32_t barrier, CacheHint hint) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes%7"
      ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(shared_address(destination)),
      "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "l"(uint64_t{hint}),
      "C"(Tma<CtaGroup>::kGroup)
      : "memory");
}

template <int CtaGroup>
DEVICE void tma_load_1d(void* destination, const CUtensorMap& map, int x, uint32_t barrier,
                        CacheHint hint) {
  asm volatile(
      "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes%5"
      ".L2::cache_hint [%0], [%1, {%2}], [%3], %4;" ::"r"(shared_address(destination)),
      "l"(&map), "r"(x), "r"(barrier), "l"(uint64_t{hint}), "C"(Tma<CtaGroup>::kGroup)
      : "memory");
}

// Lands at the same place in both CTAs of a pair, and counts twice on `barrier`.
template <int CtaGroup>
DEVICE void tma_multicast_1d(void* destination, const CUtensorMap& map, int x, uint32_t barrier,
                             uint16_t ranks, CacheHint hint) {
  asm volatile(
      "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster%6.L2::cache_hint [%0], [%1, {%2}], [%3], %4, %5;"
      :
      : "r"(shared_address(destination)), "l"(&map), "r"(x), "r"(barrier), "h"(ranks),
        "l"(uint64_t{hint}), "C"(Tma<CtaGroup>::kGroup)
      : "memory");
}

}  // namespace fp4
