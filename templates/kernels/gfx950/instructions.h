#pragma once

#include <hip/hip_runtime.h>
#include <cstdint>

// One small wrapper for each instruction that the kernel needs.

namespace fp4::gfx950 {

#define DEVICE __device__ inline __attribute__((always_inline))

using u16x2 = uint16_t __attribute__((vector_size(4)));
using u32x2 = uint32_t __attribute__((vector_size(8)));
using u32x4 = uint32_t __attribute__((vector_size(16)));
using i32x8 = int __attribute__((vector_size(32)));
using f32x4 = float __attribute__((vector_size(16)));
using bf16x2 = __bf16 __attribute__((vector_size(4)));
using bf16x4 = __bf16 __attribute__((vector_size(8)));

constexpr int kLanes = 64;
constexpr int kChiplets = 8;

constexpr int ceil_div(int size, int part) { return (size + part - 1) / part; }

template <class T>
DEVICE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
DEVICE T larger(T a, T b) {
  return a > b ? a : b;
}

// The cache bits of a memory instruction, named after Triton's modifiers for them.
constexpr int kScope0 = 1, kNonTemporal = 2, kScope1 = 16;
enum Cache {
  cache_default = 0,
  cache_cg = kScope0 | kNonTemporal,
  cache_cs = kScope0 | kNonTemporal,
  cache_cv = kScope0 | kScope1,
  cache_wt = kScope0 | kScope1,
};

// Moves a value that all lanes share to a scalar register. A descriptor must be built from those,
// or else each access through it becomes a loop over the lanes.
DEVICE int uniform(int value) { return __builtin_amdgcn_readfirstlane(value); }

// Some rows of a matrix. Past their end, the hardware loads zeros and drops stores.
class Rows {
 public:
  static constexpr uint32_t kOutside = 1u << 31;

  // Up to `count` rows from `first` on, of a matrix of `total` rows of `pitch` bytes.
  DEVICE Rows(const void* matrix, int first, int count, int total, int pitch)
      : start_(static_cast<char*>(const_cast<void*>(matrix)) + int64_t{first} * pitch),
        bytes_(uniform(larger(smaller(count, total - first), 0)) * pitch) {}

  template <Cache cache>
  DEVICE uint32_t load_4(uint32_t offset) const {
    return __builtin_amdgcn_raw_buffer_load_b32(descriptor(), offset, 0, cache);
  }

  template <Cache cache>
  DEVICE u32x4 load_16(uint32_t offset) const {
    return __builtin_amdgcn_raw_buffer_load_b128(descriptor(), offset, 0, cache);
  }

  template <Cache cache>
  DEVICE void store_bf16(uint32_t offset, f32x4 values) const {
    const u32x2 rounded = __builtin_bit_cast(u32x2, __builtin_convertvector(values, bf16x4));
    __builtin_amdgcn_raw_buffer_store_b64(rounded, descriptor(), offset, 0, cache);
  }

 private:
  DEVICE __amdgpu_buffer_rsrc_t descriptor() const {
    constexpr int kPlainWords = 4 << 15;  // the data format; any but zero would do
    return __builtin_amdgcn_make_buffer_rsrc(start_, /*stride=*/0, bytes_, kPlainWords);
  }

  char* start_;
  int bytes_;
};

// The largest value among each four neighbouring lanes.
DEVICE uint32_t largest_of_quad(uint32_t value) {
  constexpr int kSwapLanes = 0b10'11'00'01, kSwapPairs = 0b01'00'11'10, kAll = 0xF;
  value = larger<uint32_t>(value, __builtin_amdgcn_mov_dpp(value, kSwapLanes, kAll, kAll, true));
  return larger<uint32_t>(value, __builtin_amdgcn_mov_dpp(value, kSwapPairs, kAll, kAll, true));
}

// Divides two bf16 values by an E8M0 scale, and puts their E2M1 codes in one byte of `codes`.
template <int Byte>
DEVICE uint32_t convert_pair(uint32_t codes, uint32_t pair, uint32_t scale) {
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, __builtin_bit_cast(bf16x2, pair),
                                                   __builtin_bit_cast(float, scale << 23), Byte);
}

// Adds the product of two FP4 matrices of 16 rows by 128 values. Lane l gives block l / 16 of row
// l % 16 of each, with its scale in the low byte. It gets the sums of row l % 16 of y with the four
// rows of x from l / 16 * 4 on.
DEVICE f32x4 mfma(u32x4 x, uint32_t x_scale, u32x4 y, uint32_t y_scale, f32x4 sums) {
  constexpr int kE2M1 = 4;     // which takes only the first four of an operand's eight registers
  constexpr int kLowByte = 0;  // the instruction can pick any, but clang 20 drops that choice
  const i32x8 wide_x{int(x[0]), int(x[1]), int(x[2]), int(x[3])};
  const i32x8 wide_y{int(y[0]), int(y[1]), int(y[2]), int(y[3])};
  return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(wide_x, wide_y, sums, kE2M1, kE2M1,
                                                          kLowByte, x_scale, kLowByte, y_scale);
}

// Lets lanes read what others wrote to LDS. Loads from memory stay in flight.
DEVICE void sync_workgroup() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// The same within a wave, whose accesses to LDS stay in order, so that only the compiler is told.
DEVICE void sync_wave() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Keeps the compiler from saving registers by moving loads down to their uses.
DEVICE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

}  // namespace fp4::gfx950
