#pragma once

#include "../gemm/fragment_writer.cuh"
#include "../gemm/nvfp4.cuh"
#include "../gemm/pipeline.cuh"
#include "tcgen05.cuh"
#include "tiling.cuh"

// Warps, tensor memory and shared memory.

namespace fp4::sm100 {

template <class Row>
struct Config : Tiling<Row> {
  using Format = Nvfp4;

  template <class K>
  using Tokens = Nvfp4::Tokens<K>;

  template <class K>
  using Workspace = NoWorkspace;

  static constexpr int kScaleStages = Row::scale_stages ? Row::scale_stages : Row::stages;

  static constexpr int kEpilogueWarps = kTensorLanes / kWarpSize;
  static constexpr int kProducerWarp = kEpilogueWarps;
  static constexpr int kMmaWarp = kProducerWarp + 1;
  static constexpr int kThreads = (kMmaWarp + 1) * kWarpSize;

  static constexpr int kColumns = Row::swap ? Row::block_m : Row::block_n;  // of one product
  static constexpr int kFragments = kColumns / 8;                           // of one epilogue warp
};

// Even and odd tiles accumulate in different columns, so that one is drained while the next is
// multiplied. Two sets of 256 do not fit beside the scales, so they share 64 columns, and the
// epilogue drains those first. With two products, the gate's is the one next to the other set.
//
//   0                 192    256                448      512
//   |   even tiles     | both |    odd tiles     | scales |
template <class K>
struct TensorMemory {
  static constexpr int kScaleColumns = 64;
  static constexpr int kSetColumns = K::kProducts * K::kColumns;
  static constexpr int kShared = larger(0, 2 * kSetColumns + kScaleColumns - kTensorColumns);
  static constexpr int kFreeSets = kShared ? 1 : 2;  // how far the MMAs may run ahead

  static constexpr int kMmas = K::block_k / kMmaK;
  static constexpr int kAtomsPerMma = Tokens<K>::kBlocks + K::kProducts * Weights<K>::kBlocks;
  static_assert(kSetColumns <= 256 && kMmas * kAtomsPerMma * kAtomColumns <= kScaleColumns);

  uint32_t base;

  DEVICE uint32_t accumulator(int set, int product) const {
    const int place = set == 0 ? K::kProducts - 1 - product : product;
    return base + set * (kSetColumns - kShared) + place * K::kColumns;
  }

  DEVICE uint32_t token_scales(int mma) const {
    return base + kTensorColumns - kScaleColumns + mma * kAtomsPerMma * kAtomColumns;
  }

  DEVICE uint32_t weight_scales(int mma, int product) const {
    return token_scales(mma) + (Tokens<K>::kBlocks + product * Weights<K>::kBlocks) * kAtomColumns;
  }

  // The MMA's N.
  DEVICE static int columns(const Tile& tile) {
    return K::swap ? round_up(tile.tokens, K::kTokenPadding) : K::block_n;
  }
};

//   MMA warp -- tmem_full: one commit for each product, to both CTAs ---------> epilogue warps
//   MMA warp <-- tmem_empty: one arrival from each warp of the pair, in its leader -- epilogue
//   warps
template <class K>
struct Shared {
  Buffers<K> buffers;
  Staging staging[K::kEpilogueWarps];
  typename Reduction<K>::Storage reduction;
  Pipeline<K> pipeline;
  Barrier tmem_full[K::kProducts][2];
  Barrier tmem_empty[TensorMemory<K>::kFreeSets];
  uint32_t tensor_memory;
};

}  // namespace fp4::sm100
