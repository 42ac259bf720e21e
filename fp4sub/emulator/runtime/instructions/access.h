// From an address in any state space to the bytes, with the checks on the way.
#pragma once

#include "../machine.h"

namespace emu {

// Generic addresses of shared and local memory lie above any that the host hands out.
constexpr u64 kSharedWindow = u64{0x10} << 56, kLocalWindow = u64{0x20} << 56;

constexpr Space space_of(u64 generic) {
  const u64 window = generic & ~low_bits(32);
  if (window == kSharedWindow) return Space::kCluster;
  return window == kLocalWindow ? Space::kLocal : Space::kGlobal;
}

struct SharedPlace {
  Cta& cta;
  u32 offset;
  Mbarrier& barrier() const { return cta.shared.barrier(offset); }
};

// `space` is kShared if the address must be the CTA's own, else kCluster or kGeneric.
inline SharedPlace locate_shared(const Step& step, Space space, u64 address) {
  if (space == Space::kGeneric && space_of(address) != Space::kCluster) {
    fail("out-of-bounds", "0x%lx is not a generic address of shared memory", address);
  }
  if (shared_rank(address) == step.cta().rank) return {step.cta(), shared_offset(address)};
  if (space == Space::kShared) {
    fail("out-of-bounds", "0x%x is not a shared::cta address in CTA %u of the cluster",
         u32(address), step.cta().rank);
  }
  return {step.cluster().cta(shared_rank(address)), shared_offset(address)};
}

// Resolves the accesses of one instruction's lanes.
class Accessor {
 public:
  enum Kind { kRead, kWrite };

  explicit Accessor(const Step& step) : step_(step) {}

  Bytes at(Kind kind, int lane, u64 address, u32 size) {
    require_aligned(address, size, "the address");
    const Space space = step_.op.space == Space::kGeneric ? space_of(address) : step_.op.space;
    if (kind == kWrite && space != Space::kLocal) ++step_.cluster().events;
    switch (space) {
      case Space::kShared:
      case Space::kCluster: {
        const auto [cta, offset] = locate_shared(step_, space, address);
        return kind == kRead ? cta.shared.read(offset, size)
                             : cta.shared.write(offset, size, step_.cluster().proxy_fences);
      }
      case Space::kLocal:
        return local(lane, address, size);
      default:
        if (kind == kRead && space == Space::kGlobal) step_.cta().work.bytes_loaded += size;
        return {global_.at(address, size), nullptr};
    }
  }

 private:
  Bytes local(int lane, u32 offset, u32 size) {
    const u64 frame = step_.warp.local.size() / kWarpSize;
    if (u64{offset} + size > frame) {
      fail("out-of-bounds", "access to %u bytes at offset %d of %lu bytes of local memory", size,
           s32(offset), frame);
    }
    return {&step_.warp.local[lane * frame + offset],
            &step_.warp.local_poison[lane * frame + offset]};
  }

  const Step& step_;
  GlobalMemory global_;
};

// Copies data and poison, which `from` must have. Global memory keeps none: there it turns into
// NaN, and the store is remembered in case the NaN shows up in an output.
void copy_bytes(Bytes to, Bytes from, u32 size, const Warp& warp, const Instruction& op);

// What atom, red, redux and the reducing copies make of the old value and a new one.
u64 reduce(Reduction reduction, const Type& type, u64 old, u64 value);

}  // namespace emu
