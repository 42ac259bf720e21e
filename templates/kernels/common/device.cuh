#pragma once

#include <cstdint>

// Where a thread is, and the few instructions that every kernel needs.

namespace fp4 {

#define DEVICE __device__ __forceinline__

constexpr int kWarpSize = 32;
constexpr uint32_t kWholeWarp = 0xFFFFFFFF;

// Which lines L2 gives up first. The values are cache policies as `createpolicy` encodes them.
enum CacheHint : uint64_t {
  evict_normal = 0x1000000000000000,
  evict_first = 0x12F0000000000000,
  evict_last = 0x14F0000000000000,
};

DEVICE int lane_index() { return threadIdx.x % kWarpSize; }

// The shuffle tells the compiler that the result is uniform across the warp.
DEVICE int warp_index() { return __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0); }

DEVICE uint32_t cvt_f16x2_f32(float low, float high) {
  uint32_t halves;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(high), "f"(low));
  return halves;
}

}  // namespace fp4
