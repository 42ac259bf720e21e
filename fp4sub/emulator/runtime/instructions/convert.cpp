// cvt (PTX ISA 9.7.9.21). The translator splits a conversion of two f32 into two and a pack.
#include <cmath>

#include "floats.h"

namespace emu {
namespace {

// A long double holds every integer and every float exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

Lanes<Exact> read_exactly(const Step& step) {
  const Type& type = step.op.source_type;
  Lanes<Exact> values;
  if (type.kind != Type::kFloat) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const u64 value = type.extend(step.in(0)[lane]);
      values[lane] = type.kind == Type::kSigned ? Exact(s64(value)) : Exact(value);
    }
  } else if (type.bits == 64) {
    std::ranges::copy(read_floats<double>(step.in(0), type, 0, step.op), values.begin());
  } else {
    std::ranges::copy(read_floats<float>(step.in(0), type, 0, step.op), values.begin());
  }
  return values;
}

u64 saturate(Exact value, const Type& type) {
  const bool is_signed = type.kind == Type::kSigned;
  const Exact largest = low_bits(type.bits - is_signed);
  value = std::clamp(value, is_signed ? -largest - 1 : 0, largest);
  return is_signed ? u64(s64(value)) : u64(value);
}

void convert_exactly(Step& step) {
  const Instruction& op = step.op;
  const HostRounding rounding(op.rounding);
  Lanes<Exact> values = read_exactly(step);
  if (op.has(kToIntegral)) {
    for (Exact& value : values) value = std::nearbyint(value);
  }

  Register result = {};
  if (op.type.kind != Type::kFloat) {
    const bool is_wide = op.type.bits == 64 || op.source_type.bits == 64;
    const u64 from_nan = op.type.extend(u64{is_wide} << (op.type.bits - 1));
    for (int lane = 0; lane < kWarpSize; ++lane) {
      result[lane] = std::isnan(values[lane]) ? from_nan : saturate(values[lane], op.type);
    }
  } else if (op.type.bits == 64) {
    Lanes<double> rounded;
    std::ranges::copy(values, rounded.begin());
    write_floats(result, rounded, 0, op);
  } else {
    Lanes<float> rounded;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const float near = values[lane];
      const float error = (values[lane] > near) - (values[lane] < near);
      rounded[lane] = op.type.is_narrow_float() ? round_to_odd(near, error) : near;
    }
    write_floats(result, rounded, 0, op);
  }
  step.out(0, result);
}

void convert_integer(Step& step) {
  const Type to = step.op.type, from = step.op.source_type;
  Register result = step.in(0);
  for (u64& value : result) value = to.extend(from.extend(value));
  step.out(0, result);
}

// Between f32 and the narrower formats, element by element.
void convert_float(Step& step) {
  const Instruction& op = step.op;
  Register result = {};
  for (int part = 0; part < op.source_type.count; ++part) {
    write_floats(result, read_floats<float>(step.in(0), op.source_type, part, op), part, op);
  }
  step.out(0, result);
}

// The inner loop of every GEMV, so it has a table: a byte's two E2M1 values, as halves.
void convert_e2m1_pair(Step& step) {
  static const auto table = [] {
    std::array<u64, 256> pairs;
    for (u32 byte = 0; byte < 256; ++byte) {
      pairs[byte] = kF16.encode(kE2m1.decode(byte)) | kF16.encode(kE2m1.decode(byte >> 4)) << 16;
    }
    return pairs;
  }();
  Register result;
  std::ranges::transform(step.in(0), result.begin(), [](u8 byte) { return table[byte]; });
  step.out(0, result);
}

void convert_ue8m0_pair(Step& step) {
  const auto to_bf16 = [](u8 code) { return kBf16.encode(decode_ue8m0(code)); };
  Register result = step.in(0);
  for (u64& value : result) value = to_bf16(value) | to_bf16(value >> 8) << 16;
  step.out(0, result);
}

const InstructionSet kConvert = {
    {"cvt", convert_exactly},
    {"cvt.integer", convert_integer},
    {"cvt.float", convert_float},
    {"cvt.e2m1x2", convert_e2m1_pair},
    {"cvt.ue8m0x2", convert_ue8m0_pair},
};

}  // namespace
}  // namespace emu
