#pragma once

#include "../common/arithmetic.cuh"
#include "../common/tma.cuh"
#include "box.cuh"
#include "panels.cuh"

// Tokens as a plain matrix of 16-bit values, which TMA fetches a panel at a time.

namespace fp4::sm90 {

// `Padding` is the multiple of elements to which its rows are padded.
template <class K, int Padding = 1>
struct DenseTokens {
  using Codes = uint8_t[2 * K::kChunks][K::kPanelBytes];
  using Scales = uint8_t[0];

  CUtensorMap values;

  HOST_DEVICE static uint32_t box_rows(int all) { return smaller(round_up(all, 8), K::block_m); }

  void encode(const void* address, const void*, uint64_t rows, uint64_t k) {
    const uint64_t row_bytes = 2 * uint64_t(round_up(k, Padding));
    TensorView<3>{CU_TENSOR_MAP_DATA_TYPE_UINT8,
                  CU_TENSOR_MAP_SWIZZLE_128B,
                  {kPanelRowBytes, rows, row_bytes / kPanelRowBytes},
                  {row_bytes, kPanelRowBytes},
                  {kPanelRowBytes, box_rows(rows), 1}}
        .encode(values, address);
  }

  void move_to(const void* address, const void*) { replace_address(values, address); }

  DEVICE void prefetch() const { prefetch_tensormap(values); }

  DEVICE static int bytes(int all, int, int) { return box_rows(all) * 2 * K::block_k; }

  DEVICE void load_codes(Codes& panels, int first_row, int, int step, uint32_t barrier) const {
#pragma unroll
    for (int i = 0; i < 2 * K::kChunks; ++i)
      tma_load_3d<1>(panels[i], values, 0, first_row, 2 * K::kChunks * step + i, barrier,
                     K::cache_a);
  }

  DEVICE void load_scales(Scales&, int, int, int, int, uint32_t) const {}
};

template <class K, int Padding>
DEVICE void copy_step(const DenseTokens<K, Padding>&, const Corner& at,
                      uint8_t (*panels)[K::kPanelBytes], void*) {
  constexpr int kColumns = kPanelRowBytes / 16, kPanels = 2 * K::kChunks;
  const uint32_t columns = uint32_t(round_up(at.k, Padding)) / 8;
#pragma unroll
  for (int i = 0; i < kPanels; ++i) {
    const Box box{at.codes, at.rows, columns, at.first_row, (at.step * kPanels + i) * kColumns};
    box.copy_to<K::block_m, kColumns, kPanelRowBytes>(panels[i]);
  }
}

}  // namespace fp4::sm90
