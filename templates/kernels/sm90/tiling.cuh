#pragma once

// The GEMM on Hopper, as the schedule sees it.
//
// Hopper has no FP4 tensor cores, so both operands are dequantised to 16 bits. They are swapped:
// weights are wgmma's register operand, dequantised by the warps that multiply them, and tokens its
// shared one, so that N can follow each tile's tokens.
//
// A running wgmma leaves other instructions only one issue cycle in five. So dequantisation is
// never quite hidden, and every instruction in the loops counts.

namespace fp4::sm90 {

template <class Row>
struct Tiling : Row {
  static constexpr int kProducts = Row::Epilogue::kProducts;
  static constexpr bool swap = true;
  static constexpr int cta_group = 1;
  static constexpr int kStepM = Row::step_m;
  static constexpr int kTokenPadding = Row::step_m;

  // Tokens are dequantised by every CTA that needs them, or else once, into a copy of A.
  static constexpr bool kPrePass = Row::widening_warps == 0;
  static constexpr bool kFused = Row::own_steps > 0;

  // Measured: dequantising a tile's weights takes as long as kTileCost more tokens would, and its
  // epilogue as long as kEpilogueDepth times 64 more elements of k.
  static constexpr int kTileCost = kPrePass || kFused ? 56 : 80;
  static constexpr int kEpilogueDepth = 3;
  static constexpr int kLeastCost = 0;
};

}  // namespace fp4::sm90
