#pragma once

#include "fragment.cuh"

// Between CTAs, a fragment of partial sums travels as two quads of 16 bytes a thread.

namespace fp4 {

DEVICE float4 quad_of(const Fragment& fragment, int i) {
  const float (*blocks)[2] = &fragment.values[2 * i];
  return {blocks[0][0], blocks[0][1], blocks[1][0], blocks[1][1]};
}

DEVICE void add_quad(Fragment& fragment, int i, float4 quad) {
  fragment.values[2 * i][0] += quad.x;
  fragment.values[2 * i][1] += quad.y;
  fragment.values[2 * i + 1][0] += quad.z;
  fragment.values[2 * i + 1][1] += quad.w;
}

}  // namespace fp4
