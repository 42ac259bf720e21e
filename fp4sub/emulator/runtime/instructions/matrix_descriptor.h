// The shared-memory descriptor of tcgen05.mma and tcgen05.cp (PTX ISA 9.7.16.4.1), K-major.
#pragma once

#include "../machine.h"

namespace emu {

class MatrixDescriptor {
 public:
  explicit MatrixDescriptor(u64 bits)
      : start_(field(bits, 0, 14) * kChunk),
        chunk_stride_(field(bits, 16, 14) * kChunk),
        group_stride_(field(bits, 32, 14) * kChunk) {
    const u64 mode = field(bits, 61, 3);
    const char* problem = field(bits, 46, 3) != 1 ? "bits 46 to 48 must be 0b001"
                          : field(bits, 52, 9)    ? "bits 52 to 60 must be zero"
                          : mode % 2              ? "a K-major swizzle code is 0, 2, 4 or 6"
                                                  : nullptr;
    if (problem) fail("descriptor", "matrix descriptor 0x%016lx: %s", bits, problem);
    if (field(bits, 49, 3)) fail("unsupported", "a matrix descriptor with a base offset");
    row_stride_ = mode ? 256 >> mode / 2 : kChunk;
    if (mode) chunk_stride_ = kChunk;
  }

  // Rows come in groups of 8. The swizzle acts on the final address.
  u32 offset(u32 row, u32 chunk) const {
    const u32 plain = start_ + row / 8 * group_stride_ + row % 8 * row_stride_;
    return swizzle(plain + chunk * chunk_stride_, row_stride_);
  }

  void begin_reading(const Step& step, Cta& cta, u32 rows, u32 chunks) const {
    for (u32 row = 0; row < rows; ++row) {
      for (u32 chunk = 0; chunk < chunks; ++chunk) {
        cta.shared.begin_async_read(offset(row, chunk), step.op.index, step.cluster().proxy_fences);
      }
    }
  }

 private:
  u32 start_, chunk_stride_, group_stride_, row_stride_;
};

inline bool is_poisoned(Bytes chunk) {
  u64 halves[2];
  std::memcpy(halves, chunk.poison, kChunk);
  return halves[0] | halves[1];
}

// The CTAs that a tcgen05 instruction acts on: its own, or both of the pair, the even one first.
inline std::vector<Cta*> cta_group(const Step& step) {
  Cta& own = step.cta();
  if (!step.op.has(kPair)) return {&own};
  own.peer().require_running();
  return own.rank % 2 ? std::vector{&own.peer(), &own} : std::vector{&own, &own.peer()};
}

// The column of a tensor-memory address that has to span all the lanes.
inline u32 whole_column(u32 address, const char* what) {
  if (address >> 16 & (b200::kTensorLanes - 1)) {
    fail("illegal", "%s must start at lane 0 of tensor memory, but its address is 0x%x", what,
         address);
  }
  return u16(address);
}

}  // namespace emu
