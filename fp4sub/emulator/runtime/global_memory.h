// Global memory is the host's own, limited to the blocks that were allocated here.
#pragma once

#include "base.h"

namespace emu {

// All bits set is NaN in every floating-point format that has one.
constexpr u8 kGlobalGarbage = 0xff;

// Null for more than 4 GiB.
void* allocate_global(u64 size, bool fill_with_garbage);
bool free_global(void* block);

struct Allocation {
  u64 start = 0, size = 0;
  bool holds(u64 address, u64 bytes) const {
    return address - start < size && bytes <= size - (address - start);
  }
};

// The last that starts at or before the address, or an empty one.
Allocation nearest_allocation(u64 address);

// Faults unless one allocation holds all the bytes.
Allocation find_allocation(u64 address, u64 size);

// These blocks belong to CPU tensors. The list ends with an empty one. Not during a launch.
void set_host_blocks(const Allocation* blocks);

// The CPU tensor that holds the address, or an empty one.
Allocation host_block(u64 address);

// As `find_allocation`, for a kernel, which cannot reach a CPU tensor.
Allocation find_reachable(u64 address, u64 size);

// Checks accesses, which is quick while they stay within one allocation.
class GlobalMemory {
 public:
  u8* at(u64 address, u64 size) {
    if (!recent_.holds(address, size)) recent_ = find_reachable(address, size);
    return reinterpret_cast<u8*>(address);
  }

 private:
  Allocation recent_;
};

}  // namespace emu
