#pragma once

#include "../common/device.cuh"

namespace fp4 {

// The epilogue silu(A B1^T) * (A B2^T). The first product is the gate.
struct SwiGlu {
  static constexpr int kProducts = 2;

  DEVICE static float activate(float gate) { return __fdividef(gate, 1.0f + __expf(-gate)); }
  DEVICE static float combine(const float (&products)[2]) {
    return activate(products[0]) * products[1];
  }
};

}  // namespace fp4
