#pragma once

#include "../common/arithmetic.cuh"
#include "../common/launch.cuh"
#include "piece.cuh"

// Batched NVFP4 GEMV. It is bound by memory, so it needs no tensor cores and no staging: many small
// CTAs keep loads in flight, and the hardware spreads them evenly.
//
// A CTA takes block_m rows. Its warps form teams of split_k, and each team walks along its own
// rows, converting every piece of the vector once for all of them.
// K::Dot holds a converted block of the vector, and multiplies it by blocks of the matrix.

namespace fp4::gemv {

template <class Row>
struct Config : Row {
  static constexpr int kThreads = Row::warps * kWarpSize;
  static constexpr int kTeamThreads = Row::split_k * kWarpSize;
  static constexpr int kRows = Row::block_m * Row::split_k / Row::warps;  // of one team
};

template <class K>
struct Shared {
  float parts[K::warps][K::kRows];  // each warp's part of its team's sums
};

// Adds each row's piece times the vector's to its sum. Nothing is rounded before the scales apply.
template <class Dot, int Rows, int Bytes>
DEVICE void accumulate(float (&sums)[Rows], const Piece<Bytes> (&rows)[Rows],
                       const Piece<Bytes>& vector) {
#pragma unroll
  for (int block = 0; block < Piece<Bytes>::kBlocks; ++block) {
    const Dot b(&vector.codes[2 * block]);
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const float dot = b.dot(&rows[row].codes[2 * block], rows[row].scale(block));
      sums[row] = fmaf(dot, cvt_f32_f16(vector.scale(block)), sums[row]);
    }
  }
}

DEVICE float sum_over_warp(float value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  return value;
}

// `extent.n` is the number of rows to which each vector is padded.
template <class Row>
__global__ void __launch_bounds__(Config<Row>::kThreads) gemv(Addresses<1> at, Extent extent) {
  using K = Config<Row>;
  const uint32_t pieces = uint32_t(extent.k) / (2 * K::load_bytes);
  const uint32_t batch = blockIdx.y;
  const int team = threadIdx.x / K::kTeamThreads, member = threadIdx.x % K::kTeamThreads;
  const int first_row = blockIdx.x * K::block_m + team * K::kRows;

  float sums[K::kRows] = {};
#pragma unroll 1
  for (uint32_t first = member; first < pieces; first += K::stages * K::kTeamThreads) {
    Piece<K::load_bytes> rows[K::stages][K::kRows], vector[K::stages];
#pragma unroll
    for (int stage = 0; stage < K::stages; ++stage) {
      const uint32_t piece = first + stage * K::kTeamThreads;
      if (piece >= pieces) break;
#pragma unroll
      for (int i = 0; i < K::kRows; ++i) {
        // Past the end, the last row is read again and its sum dropped.
        const uint32_t row = batch * extent.m + min(first_row + i, extent.m - 1);
        rows[stage][i].template load<Matrix, K::cache_a>(at.a, at.sfa, row * pieces + piece);
      }
      vector[stage].template load<Vector, evict_last>(at.b[0], at.sfb[0],
                                                      batch * extent.n * pieces + piece);
    }
#pragma unroll
    for (int stage = 0; stage < K::stages; ++stage) {
      if (first + stage * K::kTeamThreads < pieces)
        accumulate<typename K::Dot>(sums, rows[stage], vector[stage]);
    }
  }

  // Lane i of each warp comes to hold that warp's part of row i.
  float sum = 0;
#pragma unroll
  for (int i = 0; i < K::kRows; ++i) {
    const float part = sum_over_warp(sums[i]);
    if (lane_index() == i) sum = part;
  }
  if constexpr (K::split_k > 1) {
    __shared__ Shared<K> shared;
    auto& parts = shared.parts;
    if (lane_index() < K::kRows) parts[threadIdx.x / kWarpSize][lane_index()] = sum;
    __syncthreads();
    if (member < K::kRows) {
      for (int other = 1; other < K::split_k; ++other)
        sum += parts[team * K::split_k + other][member];
    }
  }
  if (member < K::kRows && first_row + member < extent.m)
    at.c[batch * extent.m + first_row + member] = cvt_f16x2_f32(sum * K::Dot::kUnit, 0);
}

template <class Row>
struct Launcher {
  using K = Config<Row>;

  static constexpr int kSharedBytes = K::split_k > 1 ? sizeof(Shared<K>) : 0;

  static WorkspaceBytes workspace_bytes(const Extent*, int) { return {}; }

  void run(const void* addresses, const Extent* extent, int batches, const Context& context) {
    const auto& at = *static_cast<const Addresses<1>*>(addresses);
    // Pieces are counted in 32 bits, so that each address takes one instruction.
    if (double(batches) * larger(extent->m, extent->n) * extent->k / 32 > UINT32_MAX)
      throw "a and b must be smaller than 64 GiB";
    aligned<K::load_bytes>(at.a);
    aligned<K::load_bytes>(at.b[0]);
    aligned(at.sfa);
    aligned(at.sfb[0]);
    const dim3 grid(ceil_div(extent->m, K::block_m), batches);
    launch_kernel(gemv<Row>, {grid, K::kThreads}, context, at, *extent);
  }
};

}  // namespace fp4::gemv
