#pragma once

#include "layout.cuh"

// The thread that drives the tensor cores, for its own CTA or for the pair that it leads.

namespace fp4::sm100 {

template <class K>
class MmaIssuer {
  using Memory = TensorMemory<K>;

 public:
  struct Stage {
    Ring<K::stages> codes;
    Ring<K::kScaleStages> scales;

    DEVICE void advance() {
      codes.advance();
      scales.advance();
    }
  };

  DEVICE MmaIssuer(Shared<K>& shared, Memory memory) : shared_(shared), memory_(memory) {}

  DEVICE void multiply(const Tile& tile) {
    free_set_.wait_full(shared_.tmem_empty);
    free_set_.advance();
    tcgen05_fence_after_thread_sync();

    const int together = tile.steps - smaller(K::gate_lead, tile.steps);
#pragma unroll 1
    for (int step = 0; step < together; ++step) {
      wait_for_operands(stage_);
      issue<0, K::kProducts>(tile, stage_, step);
      release_stage();
    }
    K::Epilogue::finish_mainloop(*this, tile, together);
    commit_product(K::kProducts - 1);
    set_ ^= 1;
  }

  // After the last tile. The leader may not exit while the other CTA's arrivals are on their way.
  DEVICE void tail() {
    for (int set = 0; set < Memory::kFreeSets; ++set) {
      free_set_.wait_full(shared_.tmem_empty);
      free_set_.advance();
    }
  }

  DEVICE const Stage& stage() const { return stage_; }

  DEVICE void wait_for_operands(const Stage& stage) const {
    stage.codes.wait_full(shared_.pipeline.full);
  }

  // One step of the products from `First` up to `End`.
  template <int First, int End>
  DEVICE void issue(const Tile& tile, const Stage& stage, int step) const {
    const auto& codes = shared_.buffers.codes[stage.codes.slot];
    const auto& scales = shared_.buffers.scales[stage.scales.slot];
    const uint32_t instruction =
        instruction_descriptor(K::cta_group * kTensorLanes, Memory::columns(tile));
#pragma unroll
    for (int mma = 0; mma < Memory::kMmas; ++mma) {
      const MmaOperand tokens = stage_operand<Tokens<K>>(
          codes.tokens, scales.tokens, tile.token, tile.tokens, mma, memory_.token_scales(mma));
#pragma unroll
      for (int p = First; p < End; ++p) {
        const MmaOperand weights =
            stage_operand<Weights<K>>(codes.weights[p], scales.weights[p], tile.weight, K::block_n,
                                      mma, memory_.weight_scales(mma, p));
        tcgen05_mma<K::cta_group>(memory_.accumulator(set_, p), K::swap ? weights : tokens,
                                  K::swap ? tokens : weights, instruction, step > 0 || mma > 0);
      }
    }
  }

  DEVICE void release_stage() {
    commit(shared_.pipeline.empty[stage_.codes.slot]);
    stage_.advance();
  }

  DEVICE void commit_product(int product) const { commit(shared_.tmem_full[product][set_]); }

 private:
  // Copies one MMA's scales to `columns`. Row r's are in column r / 32, so a tile that starts
  // halfway through a block finds its own two columns on.
  template <class Side>
  DEVICE static MmaOperand stage_operand(const typename Side::Codes& codes,
                                         const typename Side::Scales& scales, int first_row,
                                         int rows, int mma, uint32_t columns) {
#pragma unroll
    for (int block = 0; block < Side::kBlocks; ++block) {
      const int offset = block * Side::kBlockBytes + mma * kAtomBytes;
      if (block == 0 || block < Side::blocks(first_row, rows))
        tcgen05_cp_atom<K::cta_group>(columns + block * kAtomColumns,
                                      matrix_descriptor<16>(scales) + offset / 16);
    }
    return {matrix_descriptor<Side::kRowBytes>(codes) + mma * (kMmaK / 2) / 16,
            columns + (Side::kLatestStart ? first_row % kAtomRows / 32 : 0)};
  }

  DEVICE static void commit(Barrier& barrier) {
    tcgen05_commit<K::cta_group>(barrier, Place<K>::pair_mask());
  }

  Shared<K>& shared_;
  const Memory memory_;
  Stage stage_;
  Ring<Memory::kFreeSets> free_set_;
  int set_ = 0;
};

}  // namespace fp4::sm100
