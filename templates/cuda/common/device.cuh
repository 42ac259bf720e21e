// Where a thread is, and the few instructions that every kernel needs.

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

// Takes the bits in `Mask` from `inside`, and the others from `outside`.
template <uint32_t Mask>
DEVICE uint32_t select_bits(uint32_t inside, uint32_t outside) {
  asm("lop3.b32 %0, %0, %1, %2, 0xE4;" : "+r"(inside) : "r"(outside), "n"(Mask));
  return inside;
}

DEVICE uint16_t half_of(uint32_t halves, int index) {
  uint16_t both[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(both[0]), "=h"(both[1]) : "r"(halves));
  return both[index];
}

// A half2 is passed around as its 32 bits.
DEVICE uint32_t cvt_f16x2_e4m3x2(uint16_t scales) {
  uint32_t halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(scales));
  return halves;
}

DEVICE uint32_t cvt_f16x2_f32(float low, float high) {
  uint32_t halves;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(high), "f"(low));
  return halves;
}
