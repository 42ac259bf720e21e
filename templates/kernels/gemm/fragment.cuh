#pragma once

#include "../common/device.cuh"

namespace fp4 {

// Four 8x8 blocks of accumulators, held by a warp the way both tensor cores deliver them: thread t
// has row t / 4 and columns 2 (t % 4) and the next of each block.
struct Fragment {
  float values[4][2];
};

}  // namespace fp4
