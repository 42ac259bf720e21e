#include "global_memory.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <vector>

namespace emu {
namespace {

constexpr u64 kAlignment = 256;  // cudaMalloc's
constexpr u64 kLargestBlock = u64{4} << 30;

// Sizes by start. Never destroyed, because tensors are still being freed while the process exits.
auto& allocations = *new std::map<u64, u64>;
auto& allocations_mutex = *new std::shared_mutex;
auto& host_blocks = *new std::vector<Allocation>;

}  // namespace

void* allocate_global(u64 size, bool fill_with_garbage) {
  if (size > kLargestBlock) return nullptr;
  // The gap after a block keeps a small overrun out of its neighbour.
  void* block = std::aligned_alloc(kAlignment, round_up(size, kAlignment) + kAlignment);
  if (!block) return nullptr;
  if (fill_with_garbage) std::memset(block, kGlobalGarbage, size);
  std::unique_lock lock(allocations_mutex);
  allocations[reinterpret_cast<u64>(block)] = size;
  return block;
}

bool free_global(void* block) {
  std::unique_lock lock(allocations_mutex);
  if (!allocations.erase(reinterpret_cast<u64>(block))) return false;
  std::free(block);
  return true;
}

Allocation nearest_allocation(u64 address) {
  std::shared_lock lock(allocations_mutex);
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return {};
  return {std::prev(after)->first, std::prev(after)->second};
}

Allocation find_allocation(u64 address, u64 size) {
  const Allocation nearest = nearest_allocation(address);
  if (nearest.holds(address, size)) return nearest;
  if (nearest.start && address - nearest.start < 2 * nearest.size + kAlignment) {
    fail("out-of-bounds", "access to %lu bytes at offset %lu of a global allocation of %lu bytes",
         size, address - nearest.start, nearest.size);
  }
  fail("out-of-bounds", "access to %lu bytes at 0x%lx, which is in no global allocation", size,
       address);
}

void set_host_blocks(const Allocation* blocks) {
  host_blocks.clear();
  for (; blocks && blocks->size; ++blocks) host_blocks.push_back(*blocks);
}

Allocation host_block(u64 address) {
  for (const Allocation& block : host_blocks) {
    if (block.holds(address, 0)) return block;
  }
  return {};
}

Allocation find_reachable(u64 address, u64 size) {
  if (const Allocation block = host_block(address); block.size) {
    fail("host-memory",
         "the kernel reads a CPU tensor of %lu bytes, or writes to it. A GPU reaches only device "
         "memory and pinned memory",
         block.size);
  }
  return find_allocation(address, size);
}

}  // namespace emu
