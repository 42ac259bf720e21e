// Floating-point arithmetic in every width (PTX ISA 9.7.3, 9.7.4, 9.7.7).
// An .approx instruction gets the host's accurate result.
#include <cmath>

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "floats.h"

namespace emu {
namespace {

template <class T, class Formula>
void compute_as(Step& step, Formula formula) {
  const Instruction& op = step.op;
  const HostRounding rounding(op.rounding);
  Register result = {};
  for (int part = 0; part < op.type.count; ++part) {
    const auto in = [&](int i) { return read_floats<T>(step.in(i), op.type, part, op); };
    const auto apply = [&](const auto&... inputs) {
      Lanes<T> values;
      for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = formula(inputs[lane]...);
      write_floats(result, values, part, op);
    };
    if constexpr (std::invocable<Formula, T>) {
      apply(in(0));
    } else if constexpr (std::invocable<Formula, T, T>) {
      apply(in(0), in(1));
    } else {
      apply(in(0), in(1), in(2));
    }
  }
  step.out(0, result);
}

template <class Formula>
void compute(Step& step, Formula formula) {
  step.op.type.bits == 64 ? compute_as<double>(step, formula) : compute_as<float>(step, formula);
}

template <auto kFormula>
void plain(Step& step) {
  compute(step, kFormula);
}

// The product of two halves is exact in a float. The sum is not, and must be rounded only once.
constexpr auto kFuseHalves = [](float a, float b, float c) {
  const float product = a * b, sum = product + c, from_c = sum - product;
  return round_to_odd(sum, (product - (sum - from_c)) + (c - from_c));
};

void fused_multiply_add(Step& step) {
  if (step.op.type.is_narrow_float()) return compute_as<float>(step, kFuseHalves);
  compute(step, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

// fma.rn.f16x2 is the inner loop of every GEMV, so the host converts its halves if it can.
void fuse_f16_pairs(Step& step) {
#ifdef __F16C__
  float values[3][2 * kWarpSize];
  Lanes<u32> pairs;
  for (int i = 0; i < 3; ++i) {
    std::ranges::copy(step.in(i), pairs.begin());
    for (int at = 0; at < kWarpSize; at += 4) {
      _mm256_storeu_ps(&values[i][2 * at], _mm256_cvtph_ps(_mm_loadu_si128((__m128i*)&pairs[at])));
    }
  }
  auto& [a, b, c] = values;
  for (int i = 0; i < 2 * kWarpSize; ++i) {
    const float sum = kFuseHalves(a[i], b[i], c[i]);
    c[i] = std::isnan(sum) ? std::bit_cast<float>(kNanBits) : sum;
  }
  for (int at = 0; at < kWarpSize; at += 4) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(&c[2 * at]), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128((__m128i*)&pairs[at], halves);
  }
  Register result;
  std::ranges::copy(pairs, result.begin());
  step.out(0, result);
#else
  fused_multiply_add(step);
#endif
}

// div.approx multiplies by a reciprocal that is flushed to zero.
constexpr auto kDivideQuickly = [](auto a, auto b) {
  return std::abs(b) > 0x1p126f ? a * std::copysign(0.f, b) : a / b;
};

template <bool kLargest>
void extreme(Step& step) {
  compute(step, [keep_nan = step.op.has(kKeepNan)](auto a, auto b) {
    if (std::isnan(a) || std::isnan(b)) return keep_nan == std::isnan(a) ? a : b;
    const bool less = a == b ? std::signbit(a) : a < b;
    return less == kLargest ? b : a;
  });
}

// A packed comparison has one predicate for each half.
template <class T>
void compare_as(Step& step) {
  const Instruction& op = step.op;
  Register results[2];
  for (int part = 0; part < op.type.count; ++part) {
    const Lanes<T> a = read_floats<T>(step.in(0), op.type, part, op);
    const Lanes<T> b = read_floats<T>(step.in(1), op.type, part, op);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      results[part][lane] = op.has(a[lane] < b[lane]    ? kLess
                                   : a[lane] == b[lane] ? kEqual
                                   : a[lane] > b[lane]  ? kGreater
                                                        : kUnordered);
    }
  }
  for (int part = 0; part < op.type.count; ++part) step.out(part, results[part]);
}

void compare(Step& step) {
  step.op.type.bits == 64 ? compare_as<double>(step) : compare_as<float>(step);
}

const InstructionSet kFloating = {
    {"float.add", plain<[](auto a, auto b) { return a + b; }>},
    {"float.sub", plain<[](auto a, auto b) { return a - b; }>},
    {"float.mul", plain<[](auto a, auto b) { return a * b; }>},
    {"float.fma", fused_multiply_add},
    {"fma.rn.f16x2", fuse_f16_pairs},
    {"float.div", plain<[](auto a, auto b) { return a / b; }>},
    {"float.div.approx", plain<kDivideQuickly>},
    {"float.neg", plain<[](auto a) { return -a; }>},
    {"float.abs", plain<[](auto a) { return std::abs(a); }>},
    {"float.copysign", plain<[](auto a, auto b) { return std::copysign(b, a); }>},
    {"float.min", extreme<false>},
    {"float.max", extreme<true>},
    {"float.setp", compare},
    {"float.rcp", plain<[](auto a) { return 1 / a; }>},
    {"float.sqrt", plain<[](auto a) { return std::sqrt(a); }>},
    {"float.rsqrt", plain<[](auto a) { return 1 / std::sqrt(double{a}); }>},
    {"float.ex2", plain<[](auto a) { return std::exp2(a); }>},
    {"float.lg2", plain<[](auto a) { return std::log2(a); }>},
    {"float.sin", plain<[](auto a) { return std::sin(a); }>},
    {"float.cos", plain<[](auto a) { return std::cos(a); }>},
    {"float.tanh", plain<[](auto a) { return std::tanh(a); }>},
};

}  // namespace
}  // namespace emu
