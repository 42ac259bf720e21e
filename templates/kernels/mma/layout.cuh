#pragma once

#include "../common/barrier.cuh"
#include "tokens.cuh"

// MXFP4 GEMM on Hopper for the smallest problems, with A quantised on the way in. Weights are the
// tensor cores' left operand, so a tile can be as few as 8 tokens.
//
// These take a few microseconds, so latency counts most: threads start their loads at once, with
// no tensor map to fetch and no barrier to wait at.
//
// A step is 128 elements of k, and a warp takes one as eight rows by four blocks, a block for each
// thread. The warps take a tile's steps in turn, and a cluster's CTAs slice k again.

namespace fp4::mma {

template <class Row>
struct Config : Row {
  static constexpr int kThreads = Row::warps * kWarpSize;
  static constexpr int kPanelBytes = Row::block_m * 128;  // 64 elements of k
  static constexpr int kMmasM = Row::block_m / 8;         // MMAs along the tokens
  static constexpr int kMmasN = Row::block_n / 16;        // and along the weights

  // A quad is a thread's two weights by two tokens, of one MMA.
  static constexpr int kQuads = kMmasN * kMmasM;
};

template <class K>
using Accumulators = float[K::kMmasN][K::block_m / 2];

using Quad = float4[kWarpSize];

template <class K>
struct Shared {
  uint8_t tokens[K::warps][K::stages][2][K::kPanelBytes];
  Quad partials[K::kQuads][K::warps];
  Quad inbox[K::split_k > 1 ? K::kQuads + K::split_k - 1 : 0];
  Barrier inbox_full;  // one arrival, and the bytes that the other slices send
};

// Blocks are counted in 32 bits, so that each address takes one instruction.
struct Problem {
  RawTokens a;
  const uint4* b;
  const uint8_t* scales;
  uint32_t* c;  // in pairs
  uint32_t n;
  uint32_t first_weight;  // of this launch
  uint32_t slice_blocks;
  uint32_t slices_inverse;  // 2^16 over their number, rounded up

  DEVICE uint32_t over_slices(uint32_t count) const { return count * slices_inverse >> 16; }
};

// The part of the product that a CTA computes.
struct Tile {
  uint32_t token, weight;
  uint32_t first_block, end_block;
};

template <class K>
DEVICE uint32_t slices() {
  return K::split_k > 1 ? gridDim.z : 1;
}

template <class K>
DEVICE uint32_t slice() {
  return K::split_k > 1 ? blockIdx.z : 0;
}

}  // namespace fp4::mma
