#pragma once

#include "device.cuh"

namespace fp4 {

// Takes the bits in `Mask` from `inside`, and the others from `outside`.
template <uint32_t Mask>
DEVICE uint32_t select_bits(uint32_t inside, uint32_t outside) {
  asm("lop3.b32 %0, %0, %1, %2, 0xE4;" : "+r"(inside) : "r"(outside), "n"(Mask));
  return inside;
}

}  // namespace fp4
