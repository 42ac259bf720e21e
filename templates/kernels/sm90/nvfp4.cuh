#pragma once

#include "../common/e4m3.cuh"
#include "../common/select_bits.cuh"
#include "../gemm/arguments.cuh"
#include "../gemm/nvfp4.cuh"
#include "box.cuh"
#include "panels.cuh"

// NVFP4 for the Hopper GEMM: codes and scales become fp16 in registers, without rounding.

namespace fp4::sm90 {

DEVICE int offset_in_atom(uint32_t row) { return row % 32 * 16 + row % kAtomRows / 32 * 4; }

// With its sign in bit 15 and its other bits in 11 to 9, a code is an fp16 of 2^-14 its value.
//
// Eight codes become four half2, in the order (2 6) (0 4) (3 7) (1 5). For a low nibble c, the byte
// 240 - 14 c has the three bits of its magnitude in place and the opposite sign on top. Both
// operands go through here, so neither the order nor those signs matter to their product.
DEVICE void unpack(uint32_t codes, uint32_t (&halves)[4]) {
  constexpr uint32_t kSigns = 0x80808080, kCodeBits = 0x8E008E00;
  const uint32_t even = 0xF0F0F0F0 - 14 * (codes & 0x0F0F0F0F);
  const uint32_t odd = select_bits<kSigns>(codes, codes >> 3);
  halves[0] = even & kCodeBits;
  halves[1] = even << 8 & kCodeBits;
  halves[2] = odd & kCodeBits;
  halves[3] = odd << 8 & kCodeBits;
}

DEVICE uint32_t mul_f16x2(uint32_t a, uint32_t b) {
  uint32_t product;
  asm("mul.f16x2 %0, %1, %2;" : "=r"(product) : "r"(a), "r"(b));
  return product;
}

// Free of charge: half2 instructions can read either half of a register twice.
DEVICE uint32_t broadcast_low(uint32_t halves) {
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {low, low}; }" : "+r"(halves));
  return halves;
}

DEVICE uint32_t broadcast_high(uint32_t halves) {
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {high, high}; }" : "+r"(halves));
  return halves;
}

// Four threads share each row. Each takes two whole blocks, and converts their scales at once.
struct Nvfp4Fragment {
  uint4 codes;
  uint32_t scales;  // two of e4m3, and once prepared a half2

  DEVICE void prepare() {
    constexpr uint32_t kTimes128 = 0x58005800;
    scales = mul_f16x2(cvt_f16x2_e4m3x2(half_of(scales, 0)), kTimes128);
  }

  DEVICE void dequantise(int word, uint32_t (&halves)[4]) const {
    const uint32_t scale = word < 2 ? broadcast_low(scales) : broadcast_high(scales);
    unpack((&codes.x)[word], halves);
    for (uint32_t& pair : halves) pair = mul_f16x2(pair, scale);
  }
};

// This thread's part of a packed fragment, as offsets into a stage.
template <class Side>
struct Nvfp4Place {
  uint32_t codes, scales;

  // The fragment is `row` rows into a tile that starts at `first_row`.
  DEVICE Nvfp4Place(uint32_t first_row, uint32_t row) {
    const uint32_t own_row = lane_index() / 4, part = lane_index() % 4;
    codes = swizzled<Side::kRowBytes>(row + own_row, part);
    row += first_row % kAtomRows;
    scales = row / kAtomRows * Side::kBlockBytes + offset_in_atom(row) + offset_in_atom(own_row) +
             part / 2 * kAtomBytes + part % 2 * 2;
  }

  DEVICE Nvfp4Place() {}

  DEVICE Nvfp4Fragment load(uint32_t all_codes, uint32_t all_scales, int chunk) const {
    return {ld_shared_v4(all_codes + (codes ^ 64 * chunk)),
            ld_shared_u16(all_scales + scales + 2 * chunk * kAtomBytes)};
  }
};

template <class K, int Rows, int Step, bool OnLeft, CacheHint Hint>
DEVICE void copy_step(const Nvfp4Operand<K, Rows, Step, OnLeft, Hint>&, const Corner& at,
                      void* codes, void* scales) {
  using Side = Nvfp4Operand<K, Rows, Step, OnLeft, Hint>;
  constexpr int kRow = Side::kRowBytes / 16, kBlock = Side::kBlockBytes / 16;
  Box{at.codes, at.rows, at.k / 32, at.first_row, at.step * kRow}
      .copy_to<Side::kRows, kRow, Side::kRowBytes>(codes);
  Box{at.scales, (at.rows + kAtomRows - 1) / kAtomRows, at.k / kAtomK * (kAtomBytes / 16),
      at.first_row / kAtomRows, at.step * kBlock}
      .copy_to<Side::kBlocks, kBlock>(scales);
}

// A thread's part of a consumer warp's weights for one wgmma.
template <class K>
class Nvfp4WeightLoader {
  using Side = Weights<K>;

 public:
  // The warp's weights start `row` rows into the tile.
  DEVICE Nvfp4WeightLoader(const Tile& tile, uint32_t row) : place_(tile.weight, row) {}

  // `codes` and `scales` are the addresses of a stage's weights.
  DEVICE void load(uint32_t codes, uint32_t scales, int, int chunk, int wgmma) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int product = i % K::kProducts, row = (2 * wgmma + i) / K::kProducts * 8;
      fragments_[i] = place_.load(
          codes + product * sizeof(typename Side::Codes) + row * Side::kRowBytes,
          scales + product * sizeof(typename Side::Scales) + offset_in_atom(row), chunk);
    }
  }

  template <int Words>
  DEVICE void dequantise(int first_word, WeightWord (&words)[Words]) {
    if (first_word == 0) {
      fragments_[0].prepare();
      fragments_[1].prepare();
    }
#pragma unroll
    for (int i = 0; i < 2 * Words; ++i)
      fragments_[i % 2].dequantise(first_word + i / 2, words[i / 2][i % 2]);
  }

 private:
  const Nvfp4Place<Side> place_;
  Nvfp4Fragment fragments_[2];
};

struct Nvfp4 : fp4::Nvfp4 {
  static constexpr Element kElement = Element::f16;

  // Dequantised values are 2^-7 of the true ones: the largest, 6 x 448, still fits, and so does the
  // last bit of the smallest. The epilogue multiplies each product by this.
  static constexpr float kOutputScale = 1 << 14;

  using TokenFragment = Nvfp4Fragment;

  template <class K>
  using TokenPlace = Nvfp4Place<fp4::Nvfp4::Tokens<K>>;

  template <class K>
  using WeightLoader = Nvfp4WeightLoader<K>;

  template <int Products>
  static void skip_tokens(Addresses<Products>& at, int64_t elements) {
    at.a = static_cast<const uint8_t*>(at.a) + elements / 2;
    at.sfa = static_cast<const uint8_t*>(at.sfa) + elements / 16;
  }

  // This thread's part of a chunk of token `row`, straight from global memory.
  template <int Products>
  DEVICE static TokenFragment fetch_tokens(const Addresses<Products>& at, const Extent& extent,
                                           uint32_t row, uint32_t chunk) {
    const uint32_t part = lane_index() % 4;
    const uint64_t atoms = uint32_t(extent.k) / kAtomK;
    const uint64_t atom = row / kAtomRows * atoms + (2 * chunk + part / 2);
    const auto* scales = static_cast<const uint16_t*>(at.sfa);
    return {static_cast<const uint4*>(at.a)[2 * row * atoms + (4 * chunk + part)],
            scales[(atom * kAtomBytes + offset_in_atom(row)) / 2 + part % 2]};
  }
};

}  // namespace fp4::sm90
