// Words that the whole runtime uses: lanes, masks and faults.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

namespace emu {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s32 = int32_t;
using s64 = int64_t;

constexpr int kWarpSize = 32;

// One value for each thread of a warp.
template <class T>
using Lanes = std::array<T, kWarpSize>;

// One bit for each thread of a warp, or for each CTA of a cluster.
using Mask = u32;
constexpr Mask kAllLanes = ~Mask{0};

inline int lowest(Mask mask) { return std::countr_zero(mask); }

// for (int lane : each(mask)) visits the set bits.
struct each {
  Mask rest;
  explicit each(Mask mask) : rest(mask) {}
  each begin() const { return *this; }
  each end() const { return each(0); }
  bool operator==(const each&) const = default;
  void operator++() { rest &= rest - 1; }
  int operator*() const { return lowest(rest); }
};

constexpr u64 low_bits(u64 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr u64 field(u64 word, int first, int count) { return word >> first & low_bits(count); }
constexpr u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }

struct Dim3 {
  u32 x = 1, y = 1, z = 1;
  bool operator==(const Dim3&) const = default;
  u64 volume() const { return u64{x} * y * z; }
  Dim3 point(u64 index) const { return {u32(index % x), u32(index / x % y), u32(index / x / y)}; }
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// Something that a B200 would not forgive. Thrown where it is noticed; the scheduler adds the
// place. In a message, "@12" stands for the source line of instruction 12.
struct Fault {
  const char* kind;
  std::string message;
  int instruction = -1;
  Dim3 block = {};
  int warp = -1;
};

[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(const char* kind, const char* pattern,
                                                             ...);

inline void require_aligned(u64 address, u64 alignment, const char* what) {
  if (address & (alignment - 1)) {
    fail("misaligned", "%s is 0x%lx, not a multiple of %lu", what, address, alignment);
  }
}

}  // namespace emu
