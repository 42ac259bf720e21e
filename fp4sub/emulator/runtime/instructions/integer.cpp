// Integer arithmetic, logic, and moves between registers (PTX ISA 9.7.1, 9.7.6, 9.7.8).
// Every width is computed in 64 bits, on inputs extended as the instruction's type says.
#include "../machine.h"

namespace emu {
namespace {

constexpr Type kU32{Type::kUnsigned, 32};

// result = formula(inputs...) in each lane, for as many inputs as the formula takes.
template <class Formula>
void compute(Step& step, const Type result_type, Formula formula) {
  const Type type = step.op.type;
  const auto apply = [&](const auto&... inputs) {
    Register result;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      result[lane] = result_type.extend(formula(type.extend(inputs[lane])...));
    }
    step.out(0, result);
  };
  if constexpr (std::invocable<Formula, u64>) {
    apply(step.in(0));
  } else if constexpr (std::invocable<Formula, u64, u64>) {
    apply(step.in(0), step.in(1));
  } else if constexpr (std::invocable<Formula, u64, u64, u64>) {
    apply(step.in(0), step.in(1), step.in(2));
  } else {
    apply(step.in(0), step.in(1), step.in(2), step.in(3));
  }
}

template <class Formula>
void compute(Step& step, Formula formula) {
  compute(step, step.op.type, formula);
}

template <auto kFormula>
void plain(Step& step) {
  compute(step, kFormula);
}

// For the rarer formulas, which depend on the type.
using TypedFormula = u64 (*)(Type, u64 a, u64 b, u64 c, u64 d);

void compute_slowly(Step& step, TypedFormula formula) {
  const Type type = step.op.type;
  Register result;
  for (int lane : each(step.active)) {
    u64 inputs[4] = {};
    for (int i = 0; i < step.inputs(); ++i) inputs[i] = type.extend(step.in(i)[lane]);
    result[lane] = type.extend(formula(type, inputs[0], inputs[1], inputs[2], inputs[3]));
  }
  step.out(0, result);
}

template <TypedFormula kFormula>
void typed(Step& step) {
  compute_slowly(step, kFormula);
}

__int128 as_int128(Type type, u64 value) {
  return type.kind == Type::kSigned ? __int128{s64(value)} : __int128{value};
}

u64 multiply_high(Type type, u64 a, u64 b, u64, u64) {
  return static_cast<unsigned __int128>(as_int128(type, a)) * as_int128(type, b) >> type.bits;
}

// Division by zero is unspecified, and does not trap.
u64 divide(Type type, u64 a, u64 b, u64, u64) {
  return b ? as_int128(type, a) / as_int128(type, b) : -1;
}
u64 remainder(Type type, u64 a, u64 b, u64, u64) {
  return b ? as_int128(type, a) % as_int128(type, b) : -1;
}

u64 leading_zeros(Type type, u64 a, u64, u64, u64) { return type.bits - std::bit_width(a); }

u64 highest_bit(Type type, u64 a, u64, u64, u64) {
  return u64(std::bit_width(as_int128(type, a) < 0 ? ~a : a)) - 1;
}

u64 shift_to_top(Type type, u64 a, u64, u64, u64) {
  const u64 position = highest_bit(type, a, 0, 0, 0);
  return position == ~u64{0} ? position : type.bits - 1 - position;
}

u64 reverse_bits(Type type, u64 a, u64, u64, u64) {
  u64 reversed = 0;
  for (int i = 0; i < type.bits; ++i) reversed = reversed << 1 | field(a, i, 1);
  return reversed;
}

u64 extract_field(Type type, u64 a, u64 first, u64 length, u64) {
  if (!u8(length)) return 0;
  const u64 shifted = as_int128(type, a) >> std::min<int>(u8(first), 64);
  return Type{type.kind, std::min<int>(u8(length), 64)}.extend(shifted);
}

u64 insert_field(Type, u64 a, u64 b, u64 first, u64 length) {
  if (u8(first) >= 64) return b;
  const u64 mask = low_bits(u8(length)) << u8(first);
  return (b & ~mask) | (a << u8(first) & mask);
}

void multiply_wide(Step& step) {
  compute(step, {step.op.type.kind, 2 * step.op.type.bits}, [](u64 a, u64 b) { return a * b; });
}

template <bool kLargest>
void extreme(Step& step) {
  compute(step,
          [type = step.op.type](u64 a, u64 b) { return type.less(a, b) == kLargest ? b : a; });
}

void compare(Step& step) {
  compute(step, kU32, [type = step.op.type, wanted = u64{step.op.flags}](u64 a, u64 b) {
    return (wanted & (type.less(a, b) ? kLess : a == b ? kEqual : kGreater)) != 0;
  });
}

// A shift's amount is a u32 whatever the type.
template <bool kLeft>
void shift(Step& step) {
  const Type type = step.op.type;
  const u64 is_signed = type.kind == Type::kSigned;
  const Register &values = step.in(0), &amounts = step.in(1);
  Register result;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const u64 value = type.extend(values[lane]), amount = amounts[lane] & low_bits(32);
    const u64 fill = -(value >> 63 & is_signed), in_range = -u64{amount < 64};
    result[lane] = type.extend(kLeft ? value << (amount & 63) & in_range
                                     : ((value ^ fill) >> (amount & 63) & in_range) ^ fill);
  }
  step.out(0, result);
}

template <bool kLeft>
void funnel_shift(Step& step) {
  compute(step, [clamp = step.op.has(kClamp)](u64 low, u64 high, u64 amount) {
    amount = clamp ? std::min(amount, u64{32}) : amount & 31;
    return kLeft ? (high << 32 | low) << amount >> 32 : (high << 32 | low) >> amount;
  });
}

constexpr auto kPermute = [](u64 a, u64 b, u64 selectors) {
  u64 result = 0;
  for (int i = 0; i < 4; ++i) {
    const u64 selector = selectors >> 4 * i, byte = (b << 32 | a) >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? -(byte >> 7) & 0xff : byte) << 8 * i;
  }
  return result;
};

constexpr auto kLookUp = [](u64 a, u64 b, u64 c, u64 table) {
  u64 result = 0;
  for (int row = 0; row < 8; ++row) {
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
};

void dot_product_of_bytes(Step& step) {
  const Type first{step.op.type.kind, 8}, second{step.op.source_type.kind, 8};
  compute(step, [=](u64 a, u64 b, u64 sum) {
    for (int at = 0; at < 32; at += 8) sum += first.extend(a >> at) * second.extend(b >> at);
    return sum;
  });
}

// mov.b32 d, {a, b}
void pack(Step& step) {
  const int bits = step.op.type.bits / step.inputs();
  Register result = {};
  for (int i = 0; i < step.inputs(); ++i) {
    const Register& part = step.in(i);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      result[lane] |= (part[lane] & low_bits(bits)) << i * bits;
    }
  }
  step.out(0, result);
}

// mov.b32 {a, b}, d
void unpack(Step& step) {
  const int bits = step.op.type.bits / step.outputs();
  const Register whole = step.in(0);
  for (int i = 0; i < step.outputs(); ++i) {
    Register part;
    for (int lane = 0; lane < kWarpSize; ++lane) part[lane] = field(whole[lane], i * bits, bits);
    step.out(i, part);
  }
}

const InstructionSet kInteger = {
    {"mov", [](Step& step) { step.out(0, step.in(0)); }},
    {"pack", pack},
    {"unpack", unpack},
    {"selp", plain<[](u64 a, u64 b, u64 p) { return p & 1 ? a : b; }>},
    {"setp", compare},

    {"add", plain<[](u64 a, u64 b) { return a + b; }>},
    {"sub", plain<[](u64 a, u64 b) { return a - b; }>},
    {"mul.lo", plain<[](u64 a, u64 b) { return a * b; }>},
    {"mad.lo", plain<[](u64 a, u64 b, u64 c) { return a * b + c; }>},
    {"mul.hi", typed<multiply_high>},
    {"mul.wide", multiply_wide},
    {"div", typed<divide>},
    {"rem", typed<remainder>},
    {"neg", plain<[](u64 a) { return -a; }>},
    {"abs", plain<[](u64 a) { return s64(a) < 0 ? -a : a; }>},
    {"min", extreme<false>},
    {"max", extreme<true>},
    {"dp4a", dot_product_of_bytes},

    {"and", plain<[](u64 a, u64 b) { return a & b; }>},
    {"or", plain<[](u64 a, u64 b) { return a | b; }>},
    {"xor", plain<[](u64 a, u64 b) { return a ^ b; }>},
    {"not", plain<[](u64 a) { return ~a; }>},
    {"cnot", plain<[](u64 a) { return a == 0; }>},
    {"lop3", plain<kLookUp>},
    {"shl", shift<true>},
    {"shr", shift<false>},
    {"shf.l", funnel_shift<true>},
    {"shf.r", funnel_shift<false>},
    {"prmt", plain<kPermute>},
    {"popc", plain<[](u64 a) { return std::popcount(a); }>},
    {"clz", typed<leading_zeros>},
    {"bfind", typed<highest_bit>},
    {"bfind.shiftamt", typed<shift_to_top>},
    {"brev", typed<reverse_bits>},
    {"bfe", typed<extract_field>},
    {"bfi", typed<insert_field>},
};

}  // namespace
}  // namespace emu
