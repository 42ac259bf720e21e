#include "tensor_memory.h"

#include <algorithm>

namespace emu {
namespace {

constexpr u8 kGarbage = 0xcd;

bool overlap(Columns a, Columns b) { return a.first < b.end() && b.first < a.end(); }

}  // namespace

void TensorMemory::reset() {
  allocations_.clear();
  loads_.clear();
  largest_request_ = b200::kTensorColumns;
  may_allocate_ = true;
}

std::optional<Columns> TensorMemory::allocate(u32 count, int instruction) {
  if (count < 32 || count > b200::kTensorColumns || !std::has_single_bit(count)) {
    fail("illegal", "tcgen05.alloc takes a power of two from 32 to 512 columns, not %u", count);
  }
  if (!may_allocate_) fail("illegal", "tcgen05.alloc after tcgen05.relinquish_alloc_permit");
  if (count > largest_request_) {
    fail("illegal", "tcgen05.alloc of %u columns after one of only %u", count, largest_request_);
  }
  largest_request_ = count;
  columns_.resize(b200::kTensorColumns);

  for (Columns place{0, count}; place.end() <= b200::kTensorColumns; place.first += count) {
    const auto in_the_way = [&](const Claim& other) { return overlap(other.columns, place); };
    if (std::ranges::any_of(allocations_, in_the_way)) continue;
    Column unwritten;
    std::memset(unwritten.cells, kGarbage, sizeof unwritten.cells);
    std::memset(unwritten.poison, true, sizeof unwritten.poison);
    std::fill_n(&columns_[place.first], count, unwritten);
    allocations_.push_back({place, instruction});
    return place;
  }
  return std::nullopt;
}

void TensorMemory::free(Columns columns) {
  if (!std::erase_if(allocations_, [&](const Claim& held) { return held.columns == columns; })) {
    fail("illegal", "tcgen05.dealloc of %u columns from %u, which matches no allocation",
         columns.count, columns.first);
  }
  require_settled(columns, "release");
  require_no_loads(columns, "release");
}

void TensorMemory::require_allocated(Columns columns, const char* what) const {
  u32 covered = 0;
  for (const Claim& held : allocations_) {
    if (!overlap(held.columns, columns)) continue;
    covered +=
        std::min(held.columns.end(), columns.end()) - std::max(held.columns.first, columns.first);
  }
  if (covered < columns.count) {
    fail("out-of-bounds", "%s in tensor memory columns %u to %u, which are %s", what, columns.first,
         columns.end() - 1, allocations_.empty() ? "not allocated, or freed" : "not all allocated");
  }
}

void TensorMemory::require_all_freed() const {
  if (allocations_.empty()) return;
  const Claim& held = allocations_[0];
  throw Fault{"leak",
              format("the block exits without freeing these %u columns of tensor memory",
                     held.columns.count),
              held.instruction};
}

void TensorMemory::begin_async_write(Columns columns, int instruction) {
  require_allocated(columns, "write");
  require_no_loads(columns, "write");
  for (u32 i = columns.first; i < columns.end(); ++i) {
    ++columns_[i].writers;
    columns_[i].instruction = instruction;
  }
}

void TensorMemory::end_async_write(Columns columns, u64 now) {
  for (u32 i = columns.first; i < columns.end(); ++i) {
    --columns_[i].writers;
    columns_[i].written_at = now;
  }
}

void TensorMemory::require_settled(Columns columns, const char* access) const {
  for (u32 i = columns.first; i < columns.end(); ++i) {
    if (!columns_[i].writers) continue;
    fail("in-flight", "%s of tensor memory column %u while @%d is still writing it", access, i,
         columns_[i].instruction);
  }
}

void TensorMemory::require_no_loads(Columns columns, const char* access) const {
  for (const Claim& load : loads_) {
    if (!overlap(load.columns, columns)) continue;
    fail("missing-wait",
         "%s of tensor memory column %u, which warp %d loads at @%d with no tcgen05.wait::ld since",
         access, std::max(load.columns.first, columns.first), load.warp, load.instruction);
  }
}

void TensorMemory::begin_load(Columns columns, int warp, int instruction, u64 fenced_at) {
  require_allocated(columns, "read");
  require_settled(columns, "read");
  for (u32 i = columns.first; i < columns.end(); ++i) {
    if (columns_[i].written_at <= fenced_at) continue;
    fail("missing-fence",
         "read of tensor memory column %u with no tcgen05.fence::after_thread_sync since @%d "
         "finished writing it",
         i, columns_[i].instruction);
  }
  loads_.push_back({columns, instruction, warp});
}

void TensorMemory::end_loads(int warp) {
  std::erase_if(loads_, [&](const Claim& load) { return load.warp == warp; });
}

}  // namespace emu
