#pragma once

#include "quantise.h"

// C = mxfp4(A) B^T in one launch. A workgroup computes one tile, with split_k teams of waves_n
// waves. The teams take steps of k in turn, and the waves of a team divide the tile's columns.
//
//   A  memory -> registers -> quantised, a share by each wave of the team -> LDS -> MFMA
//   B  memory -> registers -> MFMA, since the shuffled layout is the instruction's own
//   C  each team's sums -> LDS -> added in fp32, rounded once -> memory
//
// B is the MFMA's first operand, which leaves each lane with four neighbouring columns of C.

namespace fp4::gfx950 {

constexpr int kStep = 256;  // values of k in two MFMAs, whose scales of B share a word

template <class Row>
struct Config : Row {
  static constexpr int kThreads = kLanes * Row::waves_n * Row::split_k;
  static constexpr int kTilesM = ceil_div(Row::block_m, 16);        // MFMAs down a wave's sums
  static constexpr int kTilesN = Row::block_n / Row::waves_n / 16;  // and across them
  static constexpr int kScaleWords = ceil_div(kTilesN, 2);          // one covers 32 rows of B
  static constexpr int kLoadsA = Row::block_m / Row::waves_n / 2;   // one covers two rows of a step
  static constexpr int kTurn = kStep * Row::split_k;                // a step for each team

  static_assert(kThreads <= 1024);
  static_assert(Row::block_n == 16 * kTilesN * Row::waves_n);
  static_assert(Row::block_m == 2 * kLoadsA * Row::waves_n);
};

// LDS serves a 16-byte read to rows 0-3 and 12-15 of one block together with rows 4-11 of the next.
// With 160 bytes to a row, those fall in different banks.
struct alignas(16) QuantisedRow {
  uint32_t codes[8][4];   // [block][lane of its quad]
  uint32_t scales[4][2];  // [block % 4][block / 4]
};

template <class K>
struct Shared {
  // With two sets, a wave can write the next step while its team still reads this one.
  QuantisedRow a[2][K::split_k][K::block_m];
  f32x4 sums[K::split_k][K::split_k == 1 ? 1 : K::block_m][K::block_n / 4 + 1];
};

struct Tile {
  int row, column;  // of C, where it starts
};

template <class K>
DEVICE Tile place(uint32_t index, int m, int n) {
  const uint32_t tiles_m = ceil_div(m, K::block_m), tiles_n = ceil_div(n, K::block_n);
  const uint32_t tiles = tiles_m * tiles_n;
  if constexpr (K::remap_chiplets) {
    // The hardware assigns workgroups to the chiplets in turn, and each has its own L2. Renumber
    // them so that a chiplet has a run of neighbours, which share operands.
    const uint32_t chiplet = index % kChiplets;
    index = chiplet * (tiles / kChiplets) + smaller(chiplet, tiles % kChiplets) + index / kChiplets;
  }
  __builtin_assume(index < tiles);  // spares a division before the first load
  // Go down a band of group_m tiles, then across.
  const uint32_t band = K::group_m * tiles_n;
  const uint32_t top = index / band * K::group_m, within = index % band;
  const uint32_t height =
      tiles_m % K::group_m ? smaller<uint32_t>(tiles_m - top, K::group_m) : K::group_m;
  return {int(top + within % height) * K::block_m, int(within / height) * K::block_n};
}

// One wave's part of a tile. Unless Ragged, every step that it loads is known to lie inside k.
template <class K, bool Ragged>
class Wave {
 public:
  // One step's operands, on their way from memory.
  struct Step {
    u32x4 a[K::kLoadsA];
    u32x4 b[2][K::kTilesN];
    uint32_t b_scales[K::kScaleWords];
  };

  DEVICE Wave(const void* a, const void* b, const void* b_scales, Tile tile, int m, int n, int k)
      : k_(k),
        group_(tile.column / 16 + member_ * K::kTilesN),
        a_(a, tile.row, K::block_m, m, 2 * k),
        b_(b, group_, K::kTilesN, n / 16, 8 * k),
        b_scales_(b_scales, group_ / 2, K::kScaleWords, ceil_div(n, 32), padded_k()) {}

  // Loads return in order, so they go out in the order of use. A is quantised while B arrives.
  DEVICE void load(Step& step, int turn) const {
    const int first = first_k(turn);
#pragma unroll
    for (int i = 0; i < K::kLoadsA; ++i) {
      const int column = first + lane_ % 32 * 8;
      step.a[i] = a_.template load_16<K::cache_a>(guard(column, 2 * (row_of_a(i) * k_ + column)));
      keep_order();
    }
#pragma unroll
    for (int j = 0; j < K::kScaleWords; ++j) {
      const int offset = j * padded_k() + first + 4 * lane_;
      step.b_scales[j] = b_scales_.template load_4<K::cache_b>(guard(first, offset));
    }
    keep_order();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int j = 0; j < K::kTilesN; ++j) {
        const int offset = 8 * (j * k_ + first + 128 * half) + 16 * lane_;
        step.b[half][j] = b_.template load_16<K::cache_b>(guard(lane_k(turn, half), offset));
        keep_order();
      }
    }
  }

  DEVICE void multiply(const Step& step, int turn, Shared<K>& shared) {
    QuantisedRow* rows = shared.a[turn & 1][team_];
#pragma unroll
    for (int i = 0; i < K::kLoadsA; ++i) {
      const auto [codes, scale] = quantise(step.a[i]);
      const int block = lane_ % 32 / 4;
      rows[row_of_a(i)].codes[block][lane_ % 4] = codes;
      rows[row_of_a(i)].scales[block % 4][block / 4] = scale;  // the same from all four lanes
    }
    keep_order();  // or a use of B would move up here, and its wait with it
    K::waves_n > 1 ? sync_workgroup() : sync_wave();
#pragma unroll
    for (int half = 0; half < 2; ++half) multiply_half(step, turn, half, rows);
  }

  // Calls `take(team, row, column, sums)` for each four columns of the tile that this lane holds.
  // Spare lanes take part too. Clang would move the MFMAs and their operands into a branch that
  // left them out, where the instruction would still read their registers.
  template <class Take>
  DEVICE void for_each_sum(Take take) const {
#pragma unroll
    for (int i = 0; i < K::kTilesM; ++i) {
#pragma unroll
      for (int j = 0; j < K::kTilesN; ++j)
        take(team_, lane_row(i), 16 * (member_ * K::kTilesN + j) + lane_ / 16 * 4, sums_[i][j]);
    }
  }

 private:
  DEVICE void multiply_half(const Step& step, int turn, int half, const QuantisedRow* rows) {
#pragma unroll
    for (int i = 0; i < K::kTilesM; ++i) {
      const QuantisedRow& row = rows[lane_row(i)];
      const uint32_t* codes = row.codes[4 * half + lane_ / 16];
      const u32x4 a{codes[0], codes[1], codes[2], codes[3]};
      const uint32_t a_scale = row.scales[lane_ / 16][half];
#pragma unroll
      for (int j = 0; j < K::kTilesN; ++j) {
        // A word of scales is [2 halves of the step][2 groups of 16 rows]. Its padding may be NaN,
        // which zero codes would not cancel.
        const uint32_t word = parity() ? step.b_scales[(j + 1) / 2] : step.b_scales[j / 2];
        uint32_t b_scale = word >> (16 * half + (parity() + j) % 2 * 8);
        if (Ragged && lane_k(turn, half) >= k_) b_scale = 0;
        sums_[i][j] = mfma(step.b[half][j], b_scale, a, a_scale, sums_[i][j]);
      }
    }
  }

  // In a tile of fewer than 16 rows, the spare lanes repeat others.
  DEVICE int lane_row(int i) const { return (16 * i + lane_ % 16) % K::block_m; }
  DEVICE int padded_k() const { return ceil_div(k_, kStep) * kStep; }
  DEVICE int parity() const { return K::kTilesN % 2 ? group_ & 1 : 0; }
  DEVICE int row_of_a(int load) const { return 2 * (member_ * K::kLoadsA + load) + lane_ / 32; }
  DEVICE int first_k(int turn) const { return turn * K::kTurn + team_ * kStep; }
  DEVICE int lane_k(int turn, int half) const {
    return first_k(turn) + 128 * half + lane_ / 16 * 32;
  }
  DEVICE uint32_t guard(int column, int offset) const {
    return Ragged && column >= k_ ? Rows::kOutside : offset;
  }

  const int lane_ = threadIdx.x % kLanes;
  const uint32_t wave_ = uniform(threadIdx.x / kLanes);
  const int team_ = wave_ / K::waves_n, member_ = wave_ % K::waves_n;
  const int k_;
  const int group_;  // the first of this wave's groups of 16 rows of B
  const Rows a_, b_, b_scales_;
  f32x4 sums_[K::kTilesM][K::kTilesN] = {};
};

// Sizes that are known when compiling, in place of the arguments; or all zero.
template <class Row, int FixedM, int FixedN, int FixedK>
__global__ __launch_bounds__(Config<Row>::kThreads) void gemm(const void* a, const void* b,
                                                              const void* b_scales, void* c, int m,
                                                              int n, int k) {
  using K = Config<Row>;
  if constexpr (FixedK > 0) {
    m = FixedM;
    n = FixedN;
    k = FixedK;
  }
  constexpr int kRound = K::stages * K::kTurn;
  constexpr bool kRagged = FixedK == 0 || FixedK % (FixedK > kRound ? kRound : K::kTurn) != 0;

  __shared__ Shared<K> shared;
  const Tile tile = place<K>(blockIdx.x, m, n);
  Wave<K, kRagged> wave(a, b, b_scales, tile, m, n, k);

  // A load past k costs no traffic, while a branch around it would make every wait a wait for all.
  typename Wave<K, kRagged>::Step steps[K::stages];
  const int turns = ceil_div(k, K::kTurn);
  int turn = 0;
#pragma unroll
  for (int stage = 0; stage < K::stages; ++stage)
    if (FixedK == 0 || stage < turns) wave.load(steps[stage], stage);
#pragma unroll 1
  for (; turn + K::stages < turns; turn += K::stages) {
#pragma unroll
    for (int stage = 0; stage < K::stages; ++stage) {
      wave.multiply(steps[stage], turn + stage, shared);
      wave.load(steps[stage], turn + stage + K::stages);
    }
  }
#pragma unroll
  for (int stage = 0; stage < K::stages; ++stage)
    if (turn + stage < turns) wave.multiply(steps[stage], turn + stage, shared);

  const Rows output(c, tile.row, K::block_m, m, 2 * n);
  const auto store = [&](int row, int column, f32x4 sums) {
    const bool inside = (FixedN > 0 && FixedN % K::block_n == 0) || tile.column + column < n;
    const uint32_t offset = inside ? 2 * (row * n + tile.column + column) : Rows::kOutside;
    output.store_bf16<K::cache_c>(offset, sums);
  };
  if constexpr (K::split_k == 1) {
    wave.for_each_sum([&](int, int row, int column, f32x4 sums) { store(row, column, sums); });
  } else {
    wave.for_each_sum([&](int team, int row, int column, f32x4 sums) {
      shared.sums[team][row][column / 4] = sums;
    });
    sync_workgroup();
    constexpr uint32_t kFours = K::block_n / 4;
    for (uint32_t index = threadIdx.x; index < K::block_m * kFours; index += K::kThreads) {
      f32x4 sums = shared.sums[0][index / kFours][index % kFours];
#pragma unroll
      for (int team = 1; team < K::split_k; ++team)
        sums += shared.sums[team][index / kFours][index % kFours];
      store(index / kFours, index % kFours * 4, sums);
    }
  }
}

}  // namespace fp4::gfx950
