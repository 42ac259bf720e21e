// The interpreter. A warp's lanes run together until they branch apart. The strand at the lowest
// instruction then goes first, so that the others are caught up with and merge again.
#include <climits>

#include "machine.h"

namespace emu {
namespace {

// Moves take poison along bit for bit. Any other result is poisoned whole by any poisoned input.
void spread_poison(const Step& step) {
  Step shadow = step;
  shadow.moved = step.warp.poison.data();
  if (step.op.moved) return step.op.handler(shadow);
  if (!step.outputs()) return;
  Register any = {};
  for (int input : step.op.inputs) {
    for (int lane = 0; lane < kWarpSize; ++lane) any[lane] |= shadow.moved[input][lane];
  }
  for (u64& lane : any) lane = lane ? ~u64{0} : 0;
  for (int i = 0; i < step.outputs(); ++i) shadow.out(i, any);
}

}  // namespace

inline void Warp::execute(Step& step, Mask lanes) {
  const Instruction& op = step.op;
  if (op.guard >= 0) {
    const Mask holds = lanes_where(registers[op.guard], [](u64 value) { return value & 1; });
    step.active &= op.guard_negated ? ~holds : holds;
    if (!step.active) return;
  }
  if (op.members >= 0 && lanes != live) {
    Mask absent = 0;
    for (int lane : each(step.active)) absent |= registers[op.members][lane] & live & ~lanes;
    if (absent) return step.hold(lanes, [&] { return for_lanes(absent); });
  }
  if (!poison.empty()) spread_poison(step);
  op.handler(step);
}

void Warp::place(Strand strand) {
  if (!strand.lanes) return;
  auto after = strands.begin();
  while (after != strands.end() && after->next < strand.next) ++after;
  if (after != strands.end() && after->next == strand.next) {
    *after = {strand.next, strand.lanes | after->lanes};
  } else {
    strands.insert(after, strand);
  }
}

void Warp::run(int budget) {
  cta->started = true;
  // A strand that spins must not starve the one it waits for, so when all is quiet each has a turn.
  const int last = may_time_out ? strands.size() - 1 : 0;
  for (int first = last; first > 0; --first) run_from(first, budget);
  run_from(0, budget);
}

void Warp::run_from(size_t first_strand, int budget) {
  const Instruction* const code = cta->cluster->launch.kernel.instructions.data();
  for (size_t i = 0; i < strands.size(); ++i) strands[i].held = i < first_strand;

  int executed = 0;
  for (bool signalled = false; executed < budget && !signalled;) {
    const auto first = std::ranges::find(strands, false, &Strand::held);
    if (first == strands.end()) break;
    const int begin = first->next;
    const Mask lanes = first->lanes;
    const auto second = strands.erase(first);
    const int meeting = second == strands.end() ? INT_MAX : second->next;

    for (int at = begin;; ++at) {
      Step step{*this, code[at], lanes, registers.data(), registers.data()};
      try {
        execute(step, lanes);
      } catch (Fault& fault) {
        throw placed(fault, at);
      }
      if (!(step.held | step.jumped | step.exited | step.signalled) && at + 1 != meeting) continue;

      const int count = at - begin + (step.held != lanes);
      if (count && (step.held || step.exited)) {
        for (Strand& other : strands) other.held = false;  // they may have waited for this one
      }
      place({at, step.held, true});
      place({step.op.target, step.jumped});
      place({at + 1, lanes & ~(step.held | step.jumped | step.exited)});
      executed += count;
      signalled = step.signalled;
      break;
    }
  }
  cta->cluster->instructions_run += executed;
}

bool Warp::is_held() const { return std::ranges::all_of(strands, &Strand::held); }

std::string Warp::describe_waits() {
  std::string text;
  may_time_out = 0;
  for (const Strand& strand : strands) {
    std::string why;
    const Instruction& op = cta->cluster->launch.kernel.instructions[strand.next];
    Step step{*this, op, strand.lanes, registers.data(), registers.data()};
    step.why_held = &why;
    if (strand.held) execute(step, strand.lanes);
    text += format("\nblock (%u, %u, %u) warp %d", cta->index.x, cta->index.y, cta->index.z, index);
    if (strand.lanes != kAllLanes) text += format(" lanes 0x%x", strand.lanes);
    text += why.empty() ? format(" loops at @%d", op.index)
                        : format(" waits at @%d %s", op.index, why.c_str());
  }
  return text;
}

u32 Step::uniform(int i) const {
  const u32 value = in(i)[lowest(active)];
  for (int lane : each(active)) {
    if (u32(in(i)[lane]) == value) continue;
    fail("illegal", "the lanes of a warp must agree on an operand, but have 0x%x and 0x%x", value,
         u32(in(i)[lane]));
  }
  return value;
}

void Step::out(int i, const Register& values) const {
  Register& target = moved[op.outputs[i]];
  if (active == kAllLanes) {
    for (int lane = 0; lane < kWarpSize; ++lane) target[lane] = values[lane];
  } else {
    for (int lane : each(active)) target[lane] = values[lane];
  }
}

void Step::begin_poison() const {
  warp.poison.assign(warp.registers.size(), {});
  if (cluster().first_unwritten_read < 0) cluster().first_unwritten_read = op.index;
}

void Step::defer(std::deque<Pending>& queue, Mask lanes, std::function<void()> finish) const {
  const u32 group = lanes ? warp.committed_groups[op.has(kBulk)][lowest(lanes)] : 0;
  queue.push_back({&warp, &op, lanes, std::move(finish), group});
  ++cluster().events;
}

}  // namespace emu
