// Warp, named and cluster barriers, and mbarriers (PTX ISA 9.7.13.1 to 9.7.13.3, 9.7.13.15).
// A held instruction runs again and again, so each of these must count an arrival only once.
#include "access.h"

namespace emu {
namespace {

void release(Attendance& attendance, Mask lanes) {
  attendance.released |= lanes;
  attendance.waiting &= ~lanes;
}

// Lets the released lanes pass, and holds the rest.
template <class Describe>
void pass(Step& step, Attendance& attendance, Describe why) {
  step.hold(step.active & ~attendance.released, why);
  attendance.released &= ~step.active;
}

void sync_warp(Step& step) {
  Attendance& attendance = step.warp.warp_barrier;
  attendance.waiting |= step.active & ~attendance.released;
  Mask absent = 0;
  for (int lane : each(step.active)) {
    if (!(attendance.waiting >> lane & 1)) continue;
    const Mask members = (step.in(0)[lane] | 1u << lane) & step.warp.live;
    absent |= members & ~attendance.waiting;
    if (!(members & ~attendance.waiting)) release(attendance, members);
  }
  pass(step, attendance, [&] { return for_lanes(absent); });
}

// bar{.sync,.arrive,.red} id, count, vote. A count of zero means every warp that has not exited.
template <bool kWaits>
void named_barrier(Step& step) {
  Cta& cta = step.cta();
  const u32 id = step.uniform(0), count = step.uniform(1);
  if (id >= cta.named_barriers.size() || count % kWarpSize) {
    fail("illegal", "barrier %u for %u threads: ids end at 15, and counts are multiples of 32", id,
         count);
  }
  Cta::NamedBarrier& barrier = cta.named_barriers[id];
  Attendance& attendance = step.warp.named_barriers[id];
  const u32 expected = count ? count : cta.live_warps * kWarpSize;

  if (kWaits) {
    const Mask arriving = step.active & ~attendance.released & ~attendance.waiting;
    attendance.waiting |= arriving;
    for (int lane : each(step.outputs() ? arriving : 0)) barrier.votes += step.in(2)[lane] & 1;
  }
  if (!kWaits || (!attendance.counted && attendance.waiting == step.warp.live)) {
    attendance.counted = kWaits;
    barrier.arrived += kWarpSize;
    step.signal();
  }
  if (barrier.arrived >= expected) {
    for (Warp& warp : cta.warps) {
      Attendance& other = warp.named_barriers[id];
      if (other.counted) other = {.released = other.waiting, .result = barrier.votes};
    }
    barrier = {};
    step.signal();
  }
  if (!kWaits) return;

  for (int lane : each(step.outputs() ? step.active & attendance.released : 0)) {
    step.out(0, lane, attendance.result);
  }
  pass(step, attendance, [&] {
    return format("on barrier %u, with %u of %u threads missing", id, expected - barrier.arrived,
                  expected);
  });
}

// Completes the cluster barrier unless threads are missing, and returns how many are.
int settle_cluster_barrier(Step& step) {
  int missing = 0, waiting = 0;
  for (Cta& cta : step.cluster().ctas) {
    for (Warp& warp : cta.warps) {
      missing += std::popcount(warp.live & ~warp.cluster_barrier.waiting);
      waiting += std::popcount(warp.cluster_barrier.waiting);
    }
  }
  if (missing || !waiting) return missing;
  for (Cta& cta : step.cluster().ctas) {
    for (Warp& warp : cta.warps) release(warp.cluster_barrier, warp.cluster_barrier.waiting);
  }
  step.signal();
  return 0;
}

void arrive_in_cluster(Step& step) {
  Attendance& attendance = step.warp.cluster_barrier;
  if (step.active & (attendance.waiting | attendance.released)) {
    fail("barrier", "a second barrier.cluster.arrive with no barrier.cluster.wait in between");
  }
  attendance.waiting |= step.active;
  step.signal();
  settle_cluster_barrier(step);
}

void wait_for_cluster(Step& step) {
  const int missing = settle_cluster_barrier(step);
  pass(step, step.warp.cluster_barrier,
       [&] { return format("on the cluster barrier, with %d threads missing", missing); });
}

// Every mbarrier instruction has the address, then one operand.
constexpr int kOperand = kAddressInputs;

SharedPlace locate(const Step& step, int lane) {
  return locate_shared(step, step.op.space, step.address(0, lane));
}

template <auto kAction>
void on_each_barrier(Step& step) {
  for (int lane : each(step.active)) kAction(locate(step, lane), u32(step.in(kOperand)[lane]));
  ++step.cluster().events;
}

constexpr auto kInit = [](SharedPlace at, u32 count) {
  at.cta.shared.init_barrier(at.offset, count);
};
constexpr auto kInvalidate = [](SharedPlace at, u32) { at.cta.shared.remove_barrier(at.offset); };
constexpr auto kExpect = [](SharedPlace at, u32 bytes) { at.barrier().expect_bytes(bytes); };
constexpr auto kComplete = [](SharedPlace at, u32 bytes) { at.barrier().complete_bytes(bytes); };

template <bool kExpectsBytes, bool kDrops>
void arrive(Step& step) {
  for (int lane : each(step.active)) {
    Mbarrier& barrier = locate(step, lane).barrier();
    const u32 operand = step.in(kOperand)[lane], count = kExpectsBytes ? 1 : operand;
    if (kExpectsBytes) barrier.expect_bytes(operand);
    if (kDrops) barrier.expected_arrivals -= count;
    step.out(0, lane, barrier.phase);
    barrier.arrive(count);
  }
  step.signal();
}

// try_wait and test_wait. Both block, which is only a slow thread's view of either, and give up
// when the scheduler finds that nothing else can happen.
void wait(Step& step) {
  const Register &bases = step.in(0), &parities = step.in(kOperand);
  for (Mask rest = step.active, alike; rest; rest &= ~alike) {
    const int first = lowest(rest);
    const u64 base = bases[first], parity = parities[first];
    alike = rest & lanes_where(bases, [=](u64 other) { return other == base; }) &
            lanes_where(parities, [=](u64 other) { return other == parity; });

    const SharedPlace at = locate(step, first);
    if (&at.cta != &step.cta()) fail("illegal", "a wait on an mbarrier in another CTA");
    const bool completed = at.barrier().has_completed(parity);
    const Mask passing = completed ? alike : alike & step.warp.may_time_out;
    for (int lane : each(passing)) step.out(0, lane, completed);
    step.hold(alike & ~passing, [&] {
      return format("for parity %lu of the mbarrier at 0x%x: %s", parity & 1, at.offset,
                    at.barrier().describe().c_str());
    });
  }
  step.warp.may_time_out &= ~step.active;
}

const InstructionSet kBarriers = {
    {"bar.warp", sync_warp},
    {"bar.sync", named_barrier<true>},
    {"bar.arrive", named_barrier<false>},
    {"cluster.arrive", arrive_in_cluster},
    {"cluster.wait", wait_for_cluster},
    {"mbarrier.init", on_each_barrier<kInit>},
    {"mbarrier.inval", on_each_barrier<kInvalidate>},
    {"mbarrier.expect_tx", on_each_barrier<kExpect>},
    {"mbarrier.complete_tx", on_each_barrier<kComplete>},
    {"mbarrier.arrive", arrive<false, false>},
    {"mbarrier.arrive.expect_tx", arrive<true, false>},
    {"mbarrier.arrive_drop", arrive<false, true>},
    {"mbarrier.arrive_drop.expect_tx", arrive<true, true>},
    {"mbarrier.wait", wait},
};

}  // namespace
}  // namespace emu
