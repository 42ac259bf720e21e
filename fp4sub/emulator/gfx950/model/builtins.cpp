// The builtins, as AMD's CDNA4 instruction set describes their instructions.

#include <math.h>
#include <string.h>

#include "hip/hip_runtime.h"

using namespace model;

namespace {

constexpr int kE2M1 = 4;
constexpr int8_t kHalves[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

double power_of_two(int exponent) {
  return __builtin_bit_cast(double, uint64_t(exponent + 1023) << 52);
}

// The nearest E2M1 code. A tie goes to the even one, and large values saturate.
uint32_t nearest_code(uint32_t float_bits, int scale) {
  const double quarters =
      fabs(__builtin_bit_cast(float, float_bits)) * power_of_two(127 - scale + 2);
  uint32_t code = 0;
  for (int above = 1; above < 8; ++above) {
    const int midpoint = kHalves[above - 1] + kHalves[above];
    code += above % 2 ? quarters > midpoint : quarters >= midpoint;
  }
  return code | float_bits >> 31 << 3;
}

// Calls `access(word, address)` for the words in range. Each is checked by itself, without `base`.
template <class Access>
void for_each_word(const char* kind, __amdgpu_buffer_rsrc_t buffer, uint32_t offset, uint32_t base,
                   uint32_t words, Access access) {
  const uint32_t room = offset < buffer.bytes ? (buffer.bytes - offset) / 4 : 0;
  if (room < words) words = room;
  char* start = buffer.start + base + offset;
  if (words) check_access(kind, start, 4 * words);
  for (uint32_t word = 0; word < words; ++word) access(word, start + 4 * word);
}

u32x4 load(__amdgpu_buffer_rsrc_t buffer, int offset, int base, int words) {
  uint32_t values[4] = {};
  for_each_word("load", buffer, offset, base, words,
                [&](int word, char* address) { memcpy(&values[word], address, 4); });
  return __builtin_bit_cast(u32x4, values);
}

struct Move {
  int value, source_lane, result;
};

void move_between_lanes(void* const* operands) {
  for (int lane = 0; lane < kLanes; ++lane) {
    Move& move = *static_cast<Move*>(operands[lane]);
    move.result = static_cast<Move*>(operands[move.source_lane])->value;
  }
}

// The 32 values of k that one lane gives, in halves.
struct Block {
  int16_t values[32];
  double scale;

  Block(const i32x8& codes, uint32_t scales, int byte) {
    const uint8_t* bytes = reinterpret_cast<const uint8_t*>(&codes);
    for (int i = 0; i < 16; ++i) {
      values[2 * i] = kHalves[bytes[i] & 15];
      values[2 * i + 1] = kHalves[bytes[i] >> 4];
    }
    const int exponent = scales >> 8 * byte & 0xFF;
    scale = exponent == 0xFF ? NAN : power_of_two(exponent - 127 - 1);
  }

  double operator*(const Block& other) const {
    int sum = 0;
    for (int i = 0; i < 32; ++i) sum += values[i] * other.values[i];
    return sum * scale * other.scale;
  }
};

struct Mfma {
  Block a, b;
  f32x4 accumulators;
};

// Lane l gives block l / 16 of row l % 16 of A and of B. Its register r has the sum for row
// l / 16 * 4 + r of A and row l % 16 of B.
void multiply(void* const* operands) {
  const auto of = [&](int lane) -> Mfma& { return *static_cast<Mfma*>(operands[lane]); };
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int r = 0; r < 4; ++r) {
      double sum = of(lane).accumulators[r];
      for (int block = 0; block < 4; ++block)
        sum += of(16 * block + lane / 16 * 4 + r).a * of(16 * block + lane % 16).b;
      of(lane).accumulators[r] = sum;
    }
  }
}

const WaveInstruction kReadFirstLane{"v_readfirstlane", move_between_lanes};
const WaveInstruction kDpp{"v_mov_dpp", move_between_lanes};
const WaveInstruction kMfma{"v_mfma_scale", multiply};
const WaveInstruction kWaveBarrier{"a wave barrier", [](void* const*) {}};

}  // namespace

__amdgpu_buffer_rsrc_t __builtin_amdgcn_make_buffer_rsrc(void* start, short stride, int bytes,
                                                         int flags) {
  constexpr int kFormat = 15 << 15, kSwizzle = 7 << 12;
  if (!(flags & kFormat)) fail("a buffer's data format is zero, which disables it");
  if (stride || flags & ~(kFormat | kSwizzle)) fail("the model has only raw buffers");
  return {static_cast<char*>(start), uint32_t(bytes)};
}

uint32_t __builtin_amdgcn_raw_buffer_load_b32(__amdgpu_buffer_rsrc_t buffer, int offset, int base,
                                              int) {
  return load(buffer, offset, base, 1)[0];
}

u32x4 __builtin_amdgcn_raw_buffer_load_b128(__amdgpu_buffer_rsrc_t buffer, int offset, int base,
                                            int) {
  return load(buffer, offset, base, 4);
}

void __builtin_amdgcn_raw_buffer_store_b64(u32x2 values, __amdgpu_buffer_rsrc_t buffer, int offset,
                                           int base, int) {
  for_each_word("store", buffer, offset, base, 2, [&](int word, char* address) {
    const uint32_t value = values[word];
    memcpy(address, &value, 4);
  });
}

int __builtin_amdgcn_readfirstlane(int value) {
  Move move{value, 0};
  execute(kReadFirstLane, &move);
  return move.result;
}

int __builtin_amdgcn_mov_dpp(int value, int control, int rows, int banks, bool) {
  if (control > 0xFF || rows != 0xF || banks != 0xF) fail("the model has DPP only within quads");
  const int lane = current_lane();
  Move move{value, lane / 4 * 4 + (control >> lane % 4 * 2 & 3)};
  execute(kDpp, &move);
  return move.result;
}

uint32_t __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(uint32_t old, bf16x2 pair, float scale,
                                                   int byte) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, pair);
  const int exponent = __builtin_bit_cast(uint32_t, scale) >> 23 & 0xFF;
  const uint32_t low = nearest_code(bits << 16, exponent);
  const uint32_t high = nearest_code(bits & 0xFFFF0000, exponent);
  return (old & ~(0xFFu << 8 * byte)) | (high << 4 | low) << 8 * byte;
}

f32x4 __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(const i32x8& a, const i32x8& b,
                                                       f32x4 accumulators, int a_format,
                                                       int b_format, int a_byte, int a_scales,
                                                       int b_byte, int b_scales) {
  if (a_format != kE2M1 || b_format != kE2M1) fail("the model has the MFMA only for FP4");
  Mfma mfma{Block(a, a_scales, a_byte), Block(b, b_scales, b_byte), accumulators};
  execute(kMfma, &mfma);
  return mfma.accumulators;
}

void __builtin_amdgcn_wave_barrier() { execute(kWaveBarrier, nullptr); }

// Clang calls this to round to bf16, and libgcc has it only from version 13.
extern "C" __bf16 __truncsfbf2(float value) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t rounded = isnan(value) ? bits | 1 << 22 : bits + 0x7FFF + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, uint16_t(rounded >> 16));
}
