// The state of an mbarrier (PTX ISA 9.7.13.15).
#pragma once

#include "base.h"

namespace emu {

struct Mbarrier {
  static constexpr s64 kLimit = (1 << 20) - 1;

  s64 expected_arrivals;
  s64 pending_arrivals;
  s64 pending_bytes = 0;  // negative while copies are ahead of their expect_tx
  u64 phase = 0;          // how many have completed

  explicit Mbarrier(s64 count) : expected_arrivals(count), pending_arrivals(count) {
    if (count < 1 || count > kLimit) {
      fail("barrier", "an mbarrier's count must be from 1 to %ld, not %ld", kLimit, count);
    }
  }

  bool has_completed(u64 parity) const { return (phase ^ parity) & 1; }

  void arrive(s64 count) {
    if (count > pending_arrivals) {
      fail("barrier", "one arrival too many at an mbarrier: %s", describe().c_str());
    }
    pending_arrivals -= count;
    settle();
  }

  void expect_bytes(s64 bytes) {
    pending_bytes += bytes;
    if (pending_bytes > kLimit || pending_bytes < -kLimit) {
      fail("barrier", "an mbarrier's byte count is %ld, beyond ±%ld", pending_bytes, kLimit);
    }
    settle();
  }

  void complete_bytes(s64 bytes) { expect_bytes(-bytes); }

  std::string describe() const {
    return format("it is in phase %lu, with %ld of %ld arrivals missing and %ld bytes %s", phase,
                  pending_arrivals, expected_arrivals, std::abs(pending_bytes),
                  pending_bytes < 0 ? "more than expected" : "missing");
  }

 private:
  void settle() {
    if (pending_arrivals || pending_bytes) return;
    pending_arrivals = expected_arrivals;
    ++phase;
  }
};

}  // namespace emu
