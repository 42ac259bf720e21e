#include "shared_memory.h"

#include "b200.h"

namespace emu {

void SharedMemory::reset(u32 size) {
  data_.assign(size, kGarbage);
  poison_.assign(size, kUnwritten);
  chunks_.assign(size / kChunk + 1, {});
  barriers_.clear();
}

inline void SharedMemory::require_settled(u32 offset, u32 size, const char* access) {
  if (offset < b200::kReservedSharedBytes || u64{offset} + size > data_.size()) {
    fail("out-of-bounds", "%s of %u bytes at shared address 0x%x; the block has 0x%x to 0x%zx",
         access, size, offset, b200::kReservedSharedBytes, data_.size());
  }
  u8 in_flight = 0;
  for (const u8 *byte = &poison_[offset], *end = byte + size; byte != end; ++byte) {
    in_flight |= *byte == kInFlight;
  }
  if (!in_flight) return;
  while (poison_[offset] != kInFlight) ++offset;
  fail("in-flight", "%s of shared address 0x%x while the copy from @%d is still writing it", access,
       offset, chunks_[offset / kChunk].instruction);
}

Bytes SharedMemory::read(u32 offset, u32 size) {
  require_settled(offset, size, "read");
  return at(offset);
}

Bytes SharedMemory::write(u32 offset, u32 size, u32 fences) {
  require_settled(offset, size, "write");
  for (u32 start = offset / kChunk * kChunk; start < offset + size; start += kChunk) {
    Chunk& chunk = chunks_[start / kChunk];
    if (chunk.readers) {
      fail("in-flight", "write of shared address 0x%x while @%d is still reading it", start,
           chunk.instruction);
    }
    chunk.fences_at_write = fences;
    if (chunk.holds_barrier) {
      barriers_.erase(barriers_.lower_bound(offset / 8 * 8), barriers_.lower_bound(offset + size));
    }
  }
  std::memset(&poison_[offset], 0, size);
  return at(offset);
}

void SharedMemory::begin_async_write(u32 offset, u32 size, int instruction) {
  std::memset(write(offset, size, kNeedsNoFence).poison, kInFlight, size);
  for (u32 start = offset; start < offset + size; start += kChunk) {
    chunks_[start / kChunk].instruction = instruction;
  }
}

Bytes SharedMemory::end_async_write(u32 offset, u32 size) {
  std::memset(&poison_[offset], 0, size);
  return at(offset);
}

void SharedMemory::begin_async_read(u32 chunk_offset, int instruction, u32 fences) {
  require_settled(chunk_offset, kChunk, "read");
  Chunk& chunk = chunks_[chunk_offset / kChunk];
  if (chunk.fences_at_write == fences) {
    fail("missing-fence",
         "asynchronous read of shared address 0x%x with no fence.proxy.async since it was stored",
         chunk_offset);
  }
  ++chunk.readers;
  chunk.instruction = instruction;
}

void SharedMemory::init_barrier(u32 offset, u32 count) {
  require_aligned(offset, 8, "an mbarrier's address");
  write(offset, 8, kNeedsNoFence);
  chunks_[offset / kChunk].holds_barrier = true;
  barriers_.emplace(offset, Mbarrier(count));
}

Mbarrier& SharedMemory::barrier(u32 offset) {
  const auto found = barriers_.find(offset);
  if (found != barriers_.end()) return found->second;
  require_aligned(offset, 8, "an mbarrier's address");
  const bool was_one = offset < data_.size() && chunks_[offset / kChunk].holds_barrier;
  fail("barrier", "the mbarrier at shared address 0x%x %s", offset,
       was_one ? "was overwritten or never initialised"
               : "is not initialised yet: is a block or cluster barrier missing after init?");
}

}  // namespace emu
