// One CTA's tensor memory (PTX ISA 9.7.16.1), with a record of what is unwritten or in flight.
#pragma once

#include <optional>
#include <vector>

#include "b200.h"
#include "base.h"

namespace emu {

struct Columns {
  u32 first, count;
  u32 end() const { return first + count; }
  bool operator==(const Columns&) const = default;
};

class TensorMemory {
 public:
  struct Column {
    alignas(32) u32 cells[b200::kTensorLanes];
    u8 poison[b200::kTensorLanes];
    int writers = 0;       // asynchronous, and not finished
    int instruction = -1;  // the latest of them
    u64 written_at = 0;    // when it finished
  };

  void reset();
  Column& operator[](u32 column) { return columns_[column]; }

  std::optional<Columns> allocate(u32 count, int instruction);
  void free(Columns columns);
  void forbid_allocation() { may_allocate_ = false; }
  void require_allocated(Columns columns, const char* what) const;
  void require_all_freed() const;

  void begin_async_write(Columns columns, int instruction);
  void end_async_write(Columns columns, u64 now);
  void require_settled(Columns columns, const char* access) const;

  // A tcgen05.ld may still be reading until its warp has passed tcgen05.wait::ld.
  void begin_load(Columns columns, int warp, int instruction, u64 fenced_at);
  void end_loads(int warp);

 private:
  struct Claim {
    Columns columns;
    int instruction;
    int warp = -1;
  };

  void require_no_loads(Columns columns, const char* access) const;

  std::vector<Column> columns_;
  std::vector<Claim> allocations_, loads_;
  u32 largest_request_;
  bool may_allocate_;
};

}  // namespace emu
