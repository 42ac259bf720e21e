#pragma once

#include "device.cuh"

// Copies into shared memory that hold no registers while they are under way, and loads from there.

namespace fp4 {

// Writes zeros if `from` is outside its tensor. L2 fetches the rest of the line too.
DEVICE void cp_async_16(uint32_t to, const void* from, bool outside) {
  asm volatile(
      "{ .reg .pred outside; setp.ne.b32 outside, %2, 0;\n"
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, outside; }" ::"r"(to),
      "l"(from), "r"(uint32_t{outside})
      : "memory");
}

DEVICE void cp_async_commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Arrives at the barrier once this thread's copies have landed.
DEVICE void cp_async_arrive(uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Waits for all but the whole warp's latest groups.
template <int Pending>
DEVICE void cp_async_wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

DEVICE uint4 ld_shared_v4(uint32_t address) {
  uint4 words;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(address)
               : "memory");
  return words;
}

DEVICE uint32_t ld_shared_u16(uint32_t address) {
  uint32_t value;
  asm volatile("ld.shared.u16 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
  return value;
}

DEVICE uint32_t ld_shared_u8(uint32_t address) {
  uint32_t value;
  asm volatile("ld.shared.u8 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
  return value;
}

}  // namespace fp4
