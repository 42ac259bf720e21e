#pragma once

#include "../common/device.cuh"

namespace fp4 {

// The epilogue of a plain GEMM.
struct Linear {
  static constexpr int kProducts = 1;

  DEVICE static float combine(const float (&products)[1]) { return products[0]; }
};

}  // namespace fp4
