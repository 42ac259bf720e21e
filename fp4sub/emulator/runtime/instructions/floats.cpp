#include "floats.h"

#include <cmath>
#include <limits>

namespace emu {
namespace {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, u32, u64>;

template <class T>
void flush_below(Lanes<T>& values, T smallest) {
  for (T& value : values) value = std::abs(value) < smallest ? std::copysign(T{0}, value) : value;
}

template <class T>
T smallest_normal(const Type& type) {
  if (!type.is_narrow_float()) return std::numeric_limits<T>::min();
  return type.format.decode(1 << type.format.mantissa_bits);
}

// A conversion's .ftz acts on its f32 side alone.
bool flushes(const Type& type, const Instruction& op) {
  return op.has(kFlushToZero) && (type.bits == 32 || !op.source_type.bits);
}

template <Rounding kMode>
Lanes<u32> encode(const Lanes<float>& values, const Minifloat format, bool saturate) {
  Lanes<u32> codes;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    codes[lane] = format.encode<kMode>(values[lane], saturate);
  }
  return codes;
}

Lanes<u32> encode(const Lanes<float>& values, const Instruction& op) {
  const Minifloat& format = op.type.format;
  const bool saturate = op.has(kSaturateFinite);
  switch (op.rounding) {
    case Rounding::kZero:
      return encode<Rounding::kZero>(values, format, saturate);
    case Rounding::kDown:
      return encode<Rounding::kDown>(values, format, saturate);
    case Rounding::kUp:
      return encode<Rounding::kUp>(values, format, saturate);
    default:
      return encode<Rounding::kNearestEven>(values, format, saturate);
  }
}

}  // namespace

template <class T>
Lanes<T> read_floats(const Register& source, const Type& type, int part, const Instruction& op) {
  Lanes<T> values;
  const int shift = part * type.bits;
  if (type.is_narrow_float()) {
    const Minifloat format = type.format;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = format.decode(u32(source[lane]) >> shift);
    }
  } else {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = std::bit_cast<T>(BitsOf<T>(source[lane] >> shift));
    }
  }
  if (flushes(type, op)) flush_below(values, smallest_normal<T>(type));
  return values;
}

template <class T>
void write_floats(Register& target, Lanes<T> values, int part, const Instruction& op) {
  if (op.has(kSaturate)) {
    for (T& value : values) value = value > 0 ? std::min(value, T{1}) : 0;
  }
  if (op.has(kRelu)) {
    for (T& value : values) value = value <= 0 ? 0 : value;
  }
  Lanes<BitsOf<T>> codes;
  if constexpr (sizeof(T) == 8) {
    codes = std::bit_cast<Register>(values);
  } else if (op.type.is_narrow_float()) {
    codes = encode(values, op);
    if (flushes(op.type, op)) {
      const u32 sign = 1 << op.type.format.sign_bit(), normal = 1 << op.type.format.mantissa_bits;
      for (u32& code : codes) code = (code & ~sign) < normal ? code & sign : code;
    }
  } else {
    if (flushes(op.type, op)) flush_below(values, smallest_normal<T>(op.type));
    for (int lane = 0; lane < kWarpSize; ++lane) {
      codes[lane] = std::isnan(values[lane]) ? kNanBits : std::bit_cast<u32>(values[lane]);
    }
  }
  const int shift = part * op.type.bits;
  for (int lane = 0; lane < kWarpSize; ++lane) target[lane] |= u64{codes[lane]} << shift;
}

template Lanes<float> read_floats(const Register&, const Type&, int, const Instruction&);
template Lanes<double> read_floats(const Register&, const Type&, int, const Instruction&);
template void write_floats(Register&, Lanes<float>, int, const Instruction&);
template void write_floats(Register&, Lanes<double>, int, const Instruction&);

}  // namespace emu
