// One CTA's shared memory, with a record of what is unwritten and what is in flight.
#pragma once

#include <map>
#include <vector>

#include "mbarrier.h"

namespace emu {

// A shared::cluster address holds the CTA's rank above the offset. So does a CTA's address of its
// own memory, which is why clearing bit 24 reaches the even CTA of a pair.
constexpr int kRankShift = 24;
constexpr u32 shared_address(u32 rank, u32 offset) { return rank << kRankShift | offset; }
constexpr u32 shared_rank(u32 address) { return address >> kRankShift; }
constexpr u32 shared_offset(u32 address) { return address & low_bits(kRankShift); }

// Asynchronous units move shared memory in chunks of this many bytes.
constexpr u32 kChunk = 16;

// Where a swizzle with rows of `span` bytes puts an offset. A span of one chunk is no swizzle.
constexpr u32 swizzle(u32 offset, u32 span) { return offset ^ (offset >> 3 & (span - kChunk)); }

// Data, and beside it bytes that are nonzero where the data derives from unwritten memory.
struct Bytes {
  u8* data;
  u8* poison;  // null in global memory
};

constexpr u32 kNeedsNoFence = ~0u;  // in place of a count of proxy fences

class SharedMemory {
 public:
  void reset(u32 size);

  Bytes read(u32 offset, u32 size);
  // `fences` counts the proxy fences so far. Asynchronous readers need one more.
  Bytes write(u32 offset, u32 size, u32 fences);

  // Between begin and end, the bytes belong to the asynchronous instruction.
  void begin_async_write(u32 offset, u32 size, int instruction);
  Bytes end_async_write(u32 offset, u32 size);
  void begin_async_read(u32 chunk_offset, int instruction, u32 fences);
  Bytes end_async_read(u32 chunk_offset) {
    --chunks_[chunk_offset / kChunk].readers;
    return at(chunk_offset);
  }

  void init_barrier(u32 offset, u32 count);
  void remove_barrier(u32 offset) { barriers_.erase(offset); }
  Mbarrier& barrier(u32 offset);

 private:
  static constexpr u8 kGarbage = 0xcd;
  static constexpr u8 kUnwritten = 0xff, kInFlight = 0x80;  // in poison_

  struct Chunk {
    int readers = 0;                      // asynchronous, and not finished
    int instruction = -1;                 // the latest asynchronous reader or writer
    u32 fences_at_write = kNeedsNoFence;  // of the latest ordinary write
    bool holds_barrier = false;
  };

  Bytes at(u32 offset) { return {&data_[offset], &poison_[offset]}; }
  void require_settled(u32 offset, u32 size, const char* access);

  std::vector<u8> data_, poison_;
  std::vector<Chunk> chunks_;
  std::map<u32, Mbarrier> barriers_;
};

}  // namespace emu
