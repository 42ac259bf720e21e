#pragma once

#include "device.cuh"

namespace fp4 {

// Stores to another CTA's shared memory, and counts the bytes on a barrier there.
DEVICE void st_async(uint32_t address, float4 quad, uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
      "[%0], {%1, %2, %3, %4}, [%5];" ::"r"(address),
      "f"(quad.x), "f"(quad.y), "f"(quad.z), "f"(quad.w), "r"(barrier)
      : "memory");
}

}  // namespace fp4
