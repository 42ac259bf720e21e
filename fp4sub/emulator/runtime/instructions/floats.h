// Floating-point registers as lanes of float or double, with the modifiers that act on the way.
#pragma once

#include <cfenv>

#include "../machine.h"

namespace emu {

// Element `part` of each lane, after .ftz. T is double for f64 and float for the rest.
template <class T>
Lanes<T> read_floats(const Register& source, const Type& type, int part, const Instruction& op);

// Applies .sat, .relu, .ftz and the rounding, and adds the bits to `target` as element `part`.
template <class T>
void write_floats(Register& target, Lanes<T> values, int part, const Instruction& op);

// The float nearest to rounded + error whose last bit is odd, unless the error is zero. Rounding
// that once more gives what rounding the exact value would.
inline float round_to_odd(float rounded, float error) {
  const u32 bits = std::bit_cast<u32>(rounded);
  const u32 inexact = (error < 0) | (error > 0);
  const u32 overshot = inexact & (bits ^ std::bit_cast<u32>(error)) >> 31;
  return std::bit_cast<float>((bits - overshot) | inexact);
}

// Makes the host's arithmetic round as an instruction does, while it exists.
class HostRounding {
 public:
  explicit HostRounding(Rounding mode) : directed_(mode != Rounding::kNearestEven) {
    if (!directed_) return;
    std::fesetround(mode == Rounding::kZero   ? FE_TOWARDZERO
                    : mode == Rounding::kDown ? FE_DOWNWARD
                                              : FE_UPWARD);
  }
  ~HostRounding() {
    if (directed_) std::fesetround(FE_TONEAREST);
  }

 private:
  const bool directed_;
};

}  // namespace emu
