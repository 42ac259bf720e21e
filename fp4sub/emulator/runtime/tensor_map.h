// What the emulator keeps in a CUtensorMap.
#pragma once

#include "base.h"

namespace emu {

// The address and the sizes are where the driver puts them, because programs patch them in place.
struct TensorMap {
  static constexpr u32 kMark = 0x70616d74;
  static constexpr int kMaxRank = 5;

  u64 address;
  u32 mark;
  u32 rank;
  u32 element_bits;
  u32 swizzle_span;  // 16 without a swizzle
  u32 data_type;     // a CUtensorMapDataType
  u32 is_emulated;   // false for the interleaved and padded layouts, and for NaN as fill
  u32 sizes_less_one[kMaxRank];
  u32 box[kMaxRank];
  u64 strides[kMaxRank];  // in bytes; the first is not used
  u8 steps[16];
};

static_assert(sizeof(TensorMap) == 128 && offsetof(TensorMap, sizes_less_one) == 32);

}  // namespace emu
