#pragma once

#include "../common/device.cuh"

// One wrapper for each Hopper instruction that the kernel issues.

namespace fp4::sm90 {

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
DEVICE void wgmma_wait_group() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Makes this thread's writes to shared memory visible to wgmma.
DEVICE void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// `Threads` in all meet at this named barrier.
template <int Name, int Threads>
DEVICE void bar_sync() {
  asm volatile("bar.sync %0, %1;" ::"n"(Name), "n"(Threads) : "memory");
}

// Changes each thread's registers from the `Before` that the launch gave it.
template <int Before, int After>
DEVICE void setmaxnreg() {
  if constexpr (After > Before) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(After));
  if constexpr (After < Before) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(After));
}

// wgmma uses its registers after it returns. These stop the compiler moving their other uses.
DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
DEVICE void pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }

template <class T, int Size>
DEVICE void pin(T (&values)[Size]) {
#pragma unroll
  for (T& value : values) pin(value);
}

// Where the swizzle of rows this long puts the 16-byte unit `unit` of `row`.
template <int RowBytes>
DEVICE uint32_t swizzled(uint32_t row, uint32_t unit) {
  const uint32_t offset = row * RowBytes + unit * 16;
  return offset ^ (offset >> 3 & (RowBytes - 16));
}

// Of rows of 128 bytes in the 128-byte swizzle. Its low bits count 16 bytes, so adding to all 64
// moves it along, and takes one instruction.
DEVICE uint64_t wgmma_descriptor(uint32_t address) {
  constexpr uint64_t kEightRowStride = uint64_t{1024 / 16} << 32;
  constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
  return kSwizzle128 | kEightRowStride | (address & 0x3FFFF) / 16;
}

enum class Element { f16, bf16 };

// d += a b, for 64 rows of a in registers, N rows of b in shared memory, and 16 elements of k.
// N is part of the instruction's name, so each one in use is spelled out.
template <Element Type, int N>
DEVICE void wgmma(float* d, uint4 a, uint64_t b);

#define D4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D16(i) D4(i), D4(i + 4), D4(i + 8), D4(i + 12)
#define WGMMA(n, type, operands, ...)                                                           \
  template <>                                                                                   \
  DEVICE void wgmma<Element::type, n>(float* d, uint4 a, uint64_t b) {                          \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." #type "." #type " " operands \
                 ", 1, 1, 1, 0;"                                                                \
                 : __VA_ARGS__                                                                  \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b));                             \
  }

}  // namespace fp4::sm90
