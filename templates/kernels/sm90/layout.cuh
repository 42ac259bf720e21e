#pragma once

#include <type_traits>

#include "../gemm/fragment_writer.cuh"
#include "../gemm/pipeline.cuh"
#include "dense_tokens.cuh"
#include "tile_queue.cuh"
#include "tiling.cuh"
#include "workspace.cuh"

// Warps, registers and shared memory.

namespace fp4::sm90 {

template <class Row>
struct Config : Tiling<Row> {
  using Tiling<Row>::kProducts;

  // Tokens come as the board gives them, unless a pre-pass has dequantised them.
  template <class K>
  using Tokens = std::conditional_t<K::kPrePass, DenseTokens<K, kChunkK>,
                                    typename Row::Format::template Tokens<K>>;

  template <class K>
  using Workspace = WorkspaceUsers<K>;

  static constexpr int kScaleStages = Row::stages;
  static constexpr int kChunks = Row::block_k / kChunkK;
  static constexpr int kPanelBytes = Row::block_m * kPanelRowBytes;

  // Registers are allocated by warpgroup, so the producer has one to itself.
  static constexpr int kConsumerWarps = kProducts * Row::block_n == 192 ? 12 : 8;
  static constexpr int kEpilogueWarps = kConsumerWarps;
  static constexpr int kProducerWarp = kConsumerWarps + Row::widening_warps;
  static constexpr int kWarps = kProducerWarp + 4;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kLaunchRegisters = 65536 / kThreads / 8 * 8;
  static constexpr int kProducerRegisters = 40;
  static constexpr int kDequantRegisters = 56;
  static constexpr int kConsumerRegisters = (kWarps * kLaunchRegisters - 4 * kProducerRegisters -
                                             Row::widening_warps * kDequantRegisters) /
                                            kConsumerWarps / 8 * 8;

  // A consumer warp has 16 rows of each of kWgmmas wgmmas: two packed fragments of weights. With
  // two products, the first is the gate's, and the second holds the same rows of the other matrix.
  static constexpr int kWgmmas = kProducts * Row::block_n / 16 / kConsumerWarps;
  static constexpr int kWide = 2 * kWgmmas / kProducts;  // a warp's blocks of 8 columns of C
  static constexpr int kFragments = ceil_div(Row::block_m * kWide, 32);

  // The most fragments that a warp receives in a Stream-K fix-up.
  static constexpr int received_fragments() {
    int most = 1;
    for (int owners = 1; owners <= Row::share_k; ++owners) {
      const int others = smaller<int>(owners, Row::share_k - 1);
      most = larger(most, others * ceil_div(kFragments, owners) * kProducts);
    }
    return most;
  }
};

//   dequantising warps -- dequantised: one arrival for each --> consumers
//
// Only the consumers mark a stage as empty: having waited for its tokens to be dequantised, they
// speak for the dequantising warps too. That frees both the stage and its panels.
template <class K>
struct Shared {
  union {
    struct {
      uint8_t panels[K::kPrePass ? 0 : K::wide_stages][2 * K::kChunks][K::kPanelBytes];
      Buffers<K> buffers;
    };
    float4 received[K::kConsumerWarps][K::received_fragments()][2][kWarpSize];
  };
  Staging staging[K::kConsumerWarps];
  typename Reduction<K>::Storage reduction;
  TileQueue<K> queue;
  Pipeline<K> pipeline;
  Barrier dequantised[K::stages];
  Barrier prologue_landed, copy_written, copy_ready;  // each used once, early on
};

}  // namespace fp4::sm90
