#pragma once

#include "device.cuh"

namespace fp4 {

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

}  // namespace fp4
