#pragma once

#include "../common/device.cuh"

namespace fp4::sm90 {

DEVICE uint32_t ld_acquire(const uint32_t& from) {
  uint32_t value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(&from) : "memory");
  return value;
}

DEVICE void red_release_add(uint32_t& to, uint32_t value) {
  asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(&to), "r"(value) : "memory");
}

// A barrier for one thread of each of the first `ctas` CTAs, once in a cooperative launch. Their
// arrivals add up to 2^31, so the last one flips the top bit and leaves the word ready for any
// later launch. The host has nothing to reset, and a graph can replay the launch.
class GridBarrier {
 public:
  DEVICE GridBarrier(uint32_t& word, uint32_t ctas)
      : word_(word), ctas_(ctas), before_(ld_acquire(word)) {}

  DEVICE void arrive_and_wait() const {
    red_release_add(word_, blockIdx.x == 0 ? (1u << 31) - (ctas_ - 1) : 1);
    while ((ld_acquire(word_) ^ before_) >> 31 == 0) continue;
  }

 private:
  uint32_t& word_;
  const uint32_t ctas_, before_;
};

}  // namespace fp4::sm90
