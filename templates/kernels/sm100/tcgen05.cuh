#pragma once

#include "../common/barrier.cuh"

// One wrapper for each tcgen05 instruction that the kernel issues. An address in tensor memory
// has its lane in the upper 16 bits and its column in the lower.

namespace fp4::sm100 {

constexpr int kTensorColumns = 512;
constexpr int kTensorLanes = 128;
constexpr int kMmaK = 64;

// Takes all of tensor memory, and writes its address to `result`. Run by a whole warp.
template <int CtaGroup>
DEVICE void tcgen05_alloc(uint32_t& result) {
  asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;"
               :
               : "r"(shared_address(&result)), "r"(kTensorColumns), "n"(CtaGroup)
               : "memory");
}

template <int CtaGroup>
DEVICE void tcgen05_dealloc(uint32_t address) {
  asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;"
               :
               : "r"(address), "r"(kTensorColumns), "n"(CtaGroup)
               : "memory");
}

DEVICE void tcgen05_fence_before_thread_sync() {
  asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}

DEVICE void tcgen05_fence_after_thread_sync() {
  asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

// A matrix in shared memory whose rows are `RowBytes` long and swizzled over that width; rows of
// 16 bytes are not swizzled. Addresses and strides are in units of 16 bytes.
template <int RowBytes>
DEVICE uint64_t matrix_descriptor(const void* matrix) {
  constexpr uint64_t kEightRowStride = uint64_t{8 * RowBytes / 16} << 32;
  constexpr uint64_t kVersion = uint64_t{1} << 46;
  constexpr uint64_t kSwizzle = uint64_t{RowBytes == 128 ? 2 : RowBytes == 64 ? 4 : 0} << 61;
  return kSwizzle | kVersion | kEightRowStride | (shared_address(matrix) & 0x3FFFF) / 16;
}

// An m by n product of E2M1 operands. The clear bit 23 makes their scales e4m3.
DEVICE uint32_t instruction_descriptor(uint32_t m, uint32_t n) {
  constexpr uint32_t kLeftIsE2M1 = 1 << 7, kRightIsE2M1 = 1 << 10;
  return kLeftIsE2M1 | kRightIsE2M1 | (n / 8) << 17 | (m / 128) << 27;
}

// Copies one atom of scales, 32 rows of 16 bytes, into 4 columns of each warp's lanes.
constexpr int kAtomColumns = 4;

template <int CtaGroup>
DEVICE void tcgen05_cp_atom(uint32_t destination, uint64_t atom) {
  asm volatile("tcgen05.cp.cta_group::%2.32x128b.warpx4 [%0], %1;"
               :
               : "r"(destination), "l"(atom), "n"(CtaGroup)
               : "memory");
}

struct MmaOperand {
  uint64_t codes;   // a matrix descriptor
  uint32_t scales;  // in tensor memory
};

template <int CtaGroup>
DEVICE void tcgen05_mma(uint32_t accumulator, MmaOperand left, MmaOperand right,
                        uint32_t instruction, bool accumulate) {
  asm volatile(
      "{ .reg .pred accumulate; setp.ne.b32 accumulate, %6, 0;\n"
      "tcgen05.mma.cta_group::%7.kind::mxf4nvf4.block_scale.block16 "
      "[%0], %1, %2, %3, [%4], [%5], accumulate; }"
      :
      : "r"(accumulator), "l"(left.codes), "l"(right.codes), "r"(instruction), "r"(left.scales),
        "r"(right.scales), "r"(int{accumulate}), "n"(CtaGroup)
      : "memory");
}

// Arrives on `barrier`, in both CTAs of a pair, once this thread's copies and MMAs have finished.
template <int CtaGroup>
DEVICE void tcgen05_commit(Barrier& barrier, uint16_t pair_mask) {
  if constexpr (CtaGroup == 1) {
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];"
                 :
                 : "r"(barrier.address())
                 : "memory");
  } else {
    asm volatile(
        "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 "
        "[%0], %1;" ::"r"(barrier.address()),
        "h"(pair_mask)
        : "memory");
  }
}

// Starts reading 16 lanes by 32 columns. Register 4 j + 2 i + e is element e of the 8x8 block
// from lane 8 i and column 8 j.
DEVICE void tcgen05_ld_16x256b_x4(float (&v)[16], uint32_t address) {
  asm volatile(
      "tcgen05.ld.sync.aligned.16x256b.x4.b32 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, [%16];"
      : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]), "=f"(v[4]), "=f"(v[5]), "=f"(v[6]),
        "=f"(v[7]), "=f"(v[8]), "=f"(v[9]), "=f"(v[10]), "=f"(v[11]), "=f"(v[12]), "=f"(v[13]),
        "=f"(v[14]), "=f"(v[15])
      : "r"(address)
      : "memory");
}

DEVICE void tcgen05_wait_ld() { asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory"); }

}  // namespace fp4::sm100
