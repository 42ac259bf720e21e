#pragma once

#include "../common/cluster.cuh"
#include "../common/cp_async.cuh"
#include "wgmma.cuh"

// What TMA does, done by a CTA's first threads.

namespace fp4::sm90 {

constexpr int kBoxThreads = 256;

// A matrix from one corner on. Its columns are units of 16 bytes.
struct Box {
  const void* matrix;
  uint32_t rows, columns;
  uint32_t first_row, first_column;

  // Whatever lies out of range arrives as zeros. A swizzle of 16 bytes moves nothing.
  template <int Rows, int Columns, int SwizzleBytes = 16>
  DEVICE void copy_to(void* destination) const {
#pragma unroll
    for (int first = 0; first < Rows * Columns; first += kBoxThreads) {
      const uint32_t unit = first + threadIdx.x % kBoxThreads;
      const uint32_t row = first_row + unit / Columns, column = first_column + unit % Columns;
      const uint4* from = static_cast<const uint4*>(matrix) + (uint64_t{row} * columns + column);
      const uint32_t to = shared_address(destination) + swizzled<SwizzleBytes>(0, unit);
      if (unit < Rows * Columns) cp_async_16(to, from, row >= rows || column >= columns);
    }
  }
};

// An operand, and where in it a tile's step starts. Each format has a `copy_step` that takes this.
struct Corner {
  const void *codes, *scales;
  uint32_t rows, k;
  uint32_t first_row, step;
};

}  // namespace fp4::sm90
