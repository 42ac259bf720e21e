#pragma once

#include "cluster.cuh"

namespace fp4 {

// True in one thread of the warp, which must arrive here whole.
DEVICE bool elect_sync() {
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, %1; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected)
               : "n"(kWholeWarp));
  return elected;
}

// An mbarrier: a phase ends when all its arrivals, and all the bytes they announced, have come.
struct Barrier {
  uint64_t state;

  DEVICE uint32_t address() const { return shared_address(this); }

  DEVICE void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
  }

  DEVICE void arrive() {
    asm volatile("mbarrier.arrive.release.cta.shared::cta.b64 _, [%0];" ::"r"(address())
                 : "memory");
  }

  DEVICE void arrive_in(int rank) {
    const uint32_t remote = mapa(address(), rank);
    asm volatile("mbarrier.arrive.release.cta.shared::cluster.b64 _, [%0];" ::"r"(remote)
                 : "memory");
  }

  // One arrival that speaks for everything the warp has done so far. From lane -1, none.
  DEVICE void arrive_as_warp(int lane = 0) {
    __syncwarp();
    if (lane_index() == lane) arrive();
  }

  DEVICE void arrive_expect_tx(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(address()), "r"(bytes)
                 : "memory");
  }

  // Waits for the end of a phase with this parity. On a new barrier, parity 1 passes at once.
  DEVICE void wait(int parity) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(address()),
        "r"(parity)
        : "memory");
  }
};

DEVICE void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

}  // namespace fp4
