// Tensor memory's instructions, all but the MMA (PTX ISA 9.7.16.7 to 9.7.16.12).
#include "access.h"
#include "matrix_descriptor.h"

namespace emu {
namespace {

void require_whole_warp(const Step& step) {
  if (step.active != kAllLanes) fail("illegal", "this takes a whole warp, not 0x%x", step.active);
}

// Allocation and release, which a pair does together. The ISA lets the first warp block until its
// peer comes or not, so the schedules try both. `act` returns nothing if it has to wait.
template <class Act>
std::optional<u32> collectively(Step& step, Act act) {
  Cta& cta = step.cta();
  require_whole_warp(step);
  if (!step.op.has(kPair)) return act(cta.tensor);

  Cta& peer = cta.peer();
  if (!step.warp.waits_for_peer) {
    step.warp.waits_for_peer = true;
    ++cta.pair_calls;
    ++step.cluster().events;
  }
  const Schedule schedule = step.cluster().launch.schedule;
  const bool blocks = schedule == Schedule::kLate || schedule == Schedule::kRandom;
  if (blocks && peer.pair_calls < cta.pair_calls) {
    step.hold(step.active, [] { return "for a warp of the peer CTA to do the same"; });
    return std::nullopt;
  }
  if (cta.pair_results.size() < cta.pair_calls) {
    const std::optional<u32> result = act(cta.tensor);
    if (!result) return std::nullopt;
    act(peer.tensor);
    cta.pair_results.push_back(*result);
    peer.pair_results.push_back(*result);
  }
  step.warp.waits_for_peer = false;
  return cta.pair_results[cta.pair_calls - 1];
}

void allocate(Step& step) {
  const u32 count = step.uniform(2);
  const auto address = collectively(step, [&](TensorMemory& memory) -> std::optional<u32> {
    if (const auto columns = memory.allocate(count, step.op.index)) return columns->first;
    step.hold(step.active, [&] { return format("for %u free columns of tensor memory", count); });
    return std::nullopt;
  });
  if (!address) return;
  const SharedPlace slot = locate_shared(step, step.op.space, step.address(0, 0));
  require_aligned(slot.offset, 4, "the address");
  std::memcpy(slot.cta.shared.write(slot.offset, 4, kNeedsNoFence).data, &*address, 4);
  ++step.cluster().events;
}

void deallocate(Step& step) {
  const Columns columns{whole_column(step.uniform(0), "an allocation"), step.uniform(1)};
  collectively(step, [&](TensorMemory& memory) -> std::optional<u32> {
    memory.free(columns);
    ++step.cluster().events;
    return 0;
  });
}

// tcgen05.cp [address], descriptor. Fewer than 128 rows are repeated down the lanes.
template <u32 kRows, u32 kChunks>
void copy(Step& step) {
  for (int lane : each(step.active)) {
    const Columns columns{whole_column(step.address(0, lane), "a copy"), kChunks * 4};
    const MatrixDescriptor source(step.in(2)[lane]);
    for (Cta* cta : cta_group(step)) {
      source.begin_reading(step, *cta, kRows, kChunks);
      cta->tensor.begin_async_write(columns, step.op.index);
      step.defer(step.cluster().tensor_work, 1u << lane, [=] {
        for (u32 row = 0; row < kRows; ++row) {
          for (u32 chunk = 0; chunk < kChunks; ++chunk) {
            const Bytes from = cta->shared.end_async_read(source.offset(row, chunk));
            for (u32 word = 0; word < 4; ++word) {
              TensorMemory::Column& to = cta->tensor[columns.first + 4 * chunk + word];
              u32 cell, poison;
              std::memcpy(&cell, from.data + 4 * word, 4);
              std::memcpy(&poison, from.poison + 4 * word, 4);
              for (u32 at = row; at < b200::kTensorLanes; at += kRows) {
                to.cells[at] = cell;
                to.poison[at] = poison != 0;
              }
            }
          }
        }
        cta->tensor.end_async_write(columns, cta->cluster->events);
      });
    }
  }
}

// tcgen05.commit [mbarrier], mask. It follows its own thread's work, and nobody else's.
void commit(Step& step) {
  Cluster& cluster = step.cluster();
  for (int lane : each(step.active)) {
    const u32 address = step.address(0, lane);
    const Mask receivers = step.op.has(kMulticast)
                               ? u16(step.in(2)[lane])
                               : 1u << locate_shared(step, Space::kCluster, address).cta.rank;
    const bool has_work = std::ranges::any_of(cluster.tensor_work, [&](const Pending& work) {
      return work.warp == &step.warp && work.lanes >> lane & 1;
    });
    step.defer(has_work ? cluster.tensor_work : cluster.loads, has_work << lane, [=, &cluster] {
      for (int rank : each(receivers)) {
        cluster.cta(rank).shared.barrier(shared_offset(address)).arrive(1);
      }
    });
  }
}

// Where register `r` of thread `t` lies, from the address (figures 183 to 186 of the ISA).
struct Cell {
  u32 lane, column;
};
using Shape = Cell (*)(u32 t, u32 r);

Cell shape_32x32b(u32 t, u32 r) { return {t, r}; }
Cell shape_16x64b(u32 t, u32 r) { return {t / 4 + t % 2 * 8, r * 2 + t / 2 % 2}; }
Cell shape_16x128b(u32 t, u32 r) { return {t / 4 + r % 2 * 8, r / 2 * 4 + t % 4}; }
Cell shape_16x256b(u32 t, u32 r) { return {t / 4 + r / 2 % 2 * 8, r / 4 * 8 + t % 4 * 2 + r % 2}; }

template <Shape kShape, bool kLoads>
void move_registers(Step& step) {
  require_whole_warp(step);
  const u32 address = step.uniform(0) + step.uniform(1);
  const int count = kLoads ? step.outputs() : step.inputs() - kAddressInputs;
  const Cell last = kShape(kWarpSize - 1, count - 1);
  const Columns columns{u16(address), last.column + 1};

  // A warp reaches only its own quarter of the lanes, whichever quarter the address names.
  const u32 lane_in_quarter = field(address, 16, 5);
  if (lane_in_quarter % (last.lane + 1)) {
    fail("misaligned", "an access to %u lanes of tensor memory starts at lane %u", last.lane + 1,
         address >> 16);
  }
  const u32 first_lane = step.warp.index % 4 * kWarpSize + lane_in_quarter;

  TensorMemory& memory = step.cta().tensor;
  if (kLoads) {
    memory.begin_load(columns, step.warp.index, step.op.index, step.warp.fenced_at);
  } else {
    memory.require_allocated(columns, "write");
    memory.require_settled(columns, "write");
  }
  for (int r = 0; r < count; ++r) {
    for (int t = 0; t < kWarpSize; ++t) {
      const Cell cell = kShape(t, r);
      TensorMemory::Column& column = memory[columns.first + cell.column];
      const u32 lane = first_lane + cell.lane;
      if (kLoads) {
        step.out(r, t, column.cells[lane], column.poison[lane] ? low_bits(32) : 0);
      } else {
        column.cells[lane] = step.in(kAddressInputs + r)[t];
        column.poison[lane] = u32(step.poison(kAddressInputs + r, t)) != 0;
      }
    }
  }
}

const InstructionSet kTensorMemory = {
    {"tcgen05.alloc", allocate},
    {"tcgen05.dealloc", deallocate},
    {"tcgen05.relinquish_alloc_permit", [](Step& step) { step.cta().tensor.forbid_allocation(); }},
    {"tcgen05.cp.32x128b", copy<32, 1>},
    {"tcgen05.cp.128x128b", copy<128, 1>},
    {"tcgen05.cp.128x256b", copy<128, 2>},
    {"tcgen05.commit", commit},
    {"tcgen05.ld.32x32b", move_registers<shape_32x32b, true>},
    {"tcgen05.ld.16x64b", move_registers<shape_16x64b, true>},
    {"tcgen05.ld.16x128b", move_registers<shape_16x128b, true>},
    {"tcgen05.ld.16x256b", move_registers<shape_16x256b, true>},
    {"tcgen05.st.32x32b", move_registers<shape_32x32b, false>},
    {"tcgen05.st.16x64b", move_registers<shape_16x64b, false>},
    {"tcgen05.st.16x128b", move_registers<shape_16x128b, false>},
    {"tcgen05.st.16x256b", move_registers<shape_16x256b, false>},
    {"tcgen05.wait::ld", [](Step& step) { step.cta().tensor.end_loads(step.warp.index); }},
    {"tcgen05.fence", [](Step& step) { step.warp.fenced_at = step.cluster().events; }},
};

}  // namespace
}  // namespace emu
