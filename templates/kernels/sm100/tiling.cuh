#pragma once

// NVFP4 GEMM on Blackwell, as the schedule sees it.
//
// The MMA's left operand lies along the 128 lanes of each CTA's tensor memory, and its right one
// along the columns. Swapped, the right one is the tokens, so N can follow each tile's tokens.

namespace fp4::sm100 {

template <class Row>
struct Tiling : Row {
  static constexpr int kProducts = Row::Epilogue::kProducts;
  static constexpr int kStepM = Row::step_m ? Row::step_m : Row::block_m;
  static constexpr int kTokenPadding = 16;

  // Loading takes longer than multiplying, so a tile costs the rows that it loads.
  static constexpr int kLeastCost = Row::swap ? 0 : Row::block_m;
  static constexpr int kTileCost = kProducts * Row::block_n;
  static constexpr int kEpilogueDepth = 1;
};

}  // namespace fp4::sm100
