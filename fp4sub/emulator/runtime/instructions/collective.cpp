// What the lanes of a warp do together (PTX ISA 9.7.9.6, 9.7.13.9 to 9.7.13.14, 9.7.14.5).
// The interpreter has gathered the members before any of this runs.
#include "access.h"

namespace emu {
namespace {

Mask members(const Step& step, int lane) {
  const Mask named = step.registers[step.op.members][lane];
  if (!(named >> lane & 1)) fail("illegal", "lane %d is not in its member mask 0x%x", lane, named);
  return named & step.active;
}

enum class Shuffle { kUp, kDown, kButterfly, kIndex };

template <Shuffle kMode>
void shuffle(Step& step) {
  Register values, valid;
  for (int lane : each(step.active)) {
    const int operand = step.in(1)[lane] & 31, control = step.in(2)[lane];
    const int segment = field(control, 8, 5);
    const int first = lane & segment, bound = first | (control & 31 & ~segment);
    const int source = kMode == Shuffle::kUp          ? lane - operand
                       : kMode == Shuffle::kDown      ? lane + operand
                       : kMode == Shuffle::kButterfly ? lane ^ operand
                                                      : first | (operand & ~segment);
    valid[lane] = kMode == Shuffle::kUp ? source >= bound : source <= bound;
    const int from = valid[lane] ? source : lane;
    // A lane that takes no part supplies garbage.
    values[lane] = members(step, lane) >> from & 1 ? step.in(0)[from] : ~u64{0};
  }
  step.out(0, values);
  if (step.outputs() > 1 && step.moved == step.registers) step.out(1, valid);
}

// result = formula(the members, those of them whose input equals `wanted(own input)`)
template <auto kWanted, auto kFormula>
void poll(Step& step) {
  const Type type = step.op.source_type.bits ? step.op.source_type : step.op.type;
  Register result;
  for (int lane : each(step.active)) {
    Mask agreeing = 0;
    for (int other : each(members(step, lane))) {
      agreeing |= Mask{!type.extend(step.in(0)[other] ^ kWanted(step.in(0)[lane]))} << other;
    }
    result[lane] = kFormula(members(step, lane), agreeing);
  }
  step.out(0, result);
}

constexpr auto kTrue = [](u64) { return u64{1}; };
constexpr auto kOwn = [](u64 own) { return own; };
constexpr auto kAll = [](Mask all, Mask agreeing) { return all == agreeing; };
constexpr auto kAny = [](Mask, Mask agreeing) { return agreeing != 0; };
constexpr auto kWhich = [](Mask, Mask agreeing) { return agreeing; };

void reduce_lanes(Step& step) {
  Register result;
  for (int lane : each(step.active)) {
    const Mask all = members(step, lane);
    result[lane] = step.in(0)[lowest(all)];
    for (int other : each(all & (all - 1))) {
      result[lane] = reduce(step.op.reduction, step.op.type, result[lane], step.in(0)[other]);
    }
  }
  step.out(0, result);
}

void elect(Step& step) {
  for (int lane : each(step.active)) {
    const int leader = lowest(members(step, lane));
    step.out(0, lane, leader);
    step.out(1, lane, lane == leader);
  }
}

void active_mask(Step& step) {
  for (int lane : each(step.active)) step.out(0, lane, step.active);
}

// mma.sync.m16n8k16 or m16n8k8 on 16-bit floats, into f32. Each quad of lanes holds one row of A,
// one column of B and one row of C, then the same for the row 8 further down.
void multiply_matrices(Step& step) {
  const Minifloat format = step.op.source_type.format;
  const int slices = (step.inputs() - 4) / 3;  // of 8 along k
  const int first_b = 2 * slices, first_c = 3 * slices;
  Register results[4];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int row_quad = lane / 4 * 4, column_quad = (lane % 4 * 2 + i % 2) * 4;
      double sum = std::bit_cast<float>(u32(step.in(first_c + i)[lane]));
      for (int k = 0; k < 8 * slices; ++k) {
        const u32 a = step.in(k / 8 * 2 + i / 2)[row_quad + k % 8 / 2];
        const u32 b = step.in(first_b + k / 8)[column_quad + k % 8 / 2];
        sum += double{format.decode(a >> k % 2 * 16)} * format.decode(b >> k % 2 * 16);
      }
      results[i][lane] = std::bit_cast<u32>(float(sum));
    }
  }
  for (int i = 0; i < 4; ++i) step.out(i, results[i]);
}

const InstructionSet kCollective = {
    {"shfl.up", shuffle<Shuffle::kUp>},
    {"shfl.down", shuffle<Shuffle::kDown>},
    {"shfl.bfly", shuffle<Shuffle::kButterfly>},
    {"shfl.idx", shuffle<Shuffle::kIndex>},
    {"vote.all", poll<kTrue, kAll>},
    {"vote.any", poll<kTrue, kAny>},
    {"vote.uni", poll<kOwn, kAll>},
    {"vote.ballot", poll<kTrue, kWhich>},
    {"match.any", poll<kOwn, kWhich>},
    {"redux", reduce_lanes},
    {"elect", elect},
    {"activemask", active_mask},
    {"mma", multiply_matrices},
};

}  // namespace
}  // namespace emu
