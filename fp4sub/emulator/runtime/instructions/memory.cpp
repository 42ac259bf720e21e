// Loads, stores, atomics and address arithmetic (PTX ISA 9.7.9, 9.7.13.5).
#include <cmath>

#include "access.h"

namespace emu {

void copy_bytes(Bytes to, Bytes from, u32 size, const Warp& warp, const Instruction& op) {
  std::memcpy(to.data, from.data, size);
  for (u32 i = 0; i < size; ++i) {
    if (to.poison) to.poison[i] = from.poison[i] ? 0xff : 0;
    if (to.poison || !from.poison[i]) continue;
    to.data[i] = kGlobalGarbage;
    Cluster& cluster = *warp.cta->cluster;
    if (cluster.unwritten_store) continue;
    std::string message = "this stores data from shared or tensor memory that nothing had written";
    if (cluster.first_unwritten_read >= 0) {
      message += format("; the first such read is at @%d", cluster.first_unwritten_read);
    }
    cluster.unwritten_store = warp.placed({"unwritten", message}, op.index);
  }
}

static u64 reduce_floats(Reduction reduction, const Type& type, u64 old, u64 value) {
  const auto combine = [&](auto a, auto b) {
    if (reduction == Reduction::kAdd) return a + b;
    return reduction == Reduction::kMin ? std::fmin(a, b) : std::fmax(a, b);
  };
  if (type.bits == 64) {
    return std::bit_cast<u64>(combine(std::bit_cast<double>(old), std::bit_cast<double>(value)));
  }
  if (type.bits == 32) {
    return std::bit_cast<u32>(
        combine(std::bit_cast<float>(u32(old)), std::bit_cast<float>(u32(value))));
  }
  u64 result = 0;
  for (int at = 0; at < type.bits * type.count; at += type.bits) {
    const Minifloat& format = type.format;
    result |= format.encode(combine(format.decode(old >> at), format.decode(value >> at))) << at;
  }
  return result;
}

u64 reduce(Reduction reduction, const Type& type, u64 old, u64 value) {
  if (type.kind == Type::kFloat) return reduce_floats(reduction, type, old, value);
  old = type.extend(old);
  value = type.extend(value);
  switch (reduction) {
    case Reduction::kAdd:
      return old + value;
    case Reduction::kMin:
      return type.less(old, value) ? old : value;
    case Reduction::kMax:
      return type.less(old, value) ? value : old;
    case Reduction::kAnd:
      return old & value;
    case Reduction::kOr:
      return old | value;
    case Reduction::kXor:
      return old ^ value;
    case Reduction::kInc:
      return old >= value ? 0 : old + 1;
    case Reduction::kDec:
      return old == 0 || old > value ? value : old - 1;
    default:
      return value;
  }
}

namespace {

constexpr int kAddress = 0, kValues = kAddressInputs;  // where the operands are among the inputs

template <class Element>
void load_as(Step& step) {
  const Type type = step.op.type;
  const int count = step.outputs();
  Accessor memory(step);
  for (int lane : each(step.active)) {
    const Bytes from =
        memory.at(Accessor::kRead, lane, step.address(kAddress, lane), count * sizeof(Element));
    for (int i = 0; i < count; ++i) {
      Element value, poison = 0;
      std::memcpy(&value, from.data + i * sizeof value, sizeof value);
      if (from.poison) std::memcpy(&poison, from.poison + i * sizeof value, sizeof value);
      step.out(i, lane, type.extend(value), poison);
    }
  }
}

void load(Step& step) {
  constexpr Handler kBySize[] = {load_as<u8>, load_as<u16>, load_as<u32>, load_as<u64>};
  kBySize[lowest(step.op.type.bytes())](step);
}

// The values that one lane stores, side by side.
struct Payload {
  u8 data[32 + 8], poison[32 + 8];
  u32 size = 0;

  Payload(const Step& step, int lane, int first, int count) {
    for (int i = first; i < first + count; ++i, size += step.op.type.bytes()) {
      const u64 poisoned = step.poison(i, lane);
      std::memcpy(data + size, &step.in(i)[lane], 8);
      std::memcpy(poison + size, &poisoned, 8);
    }
  }
  Bytes bytes() { return {data, poison}; }
};

void store(Step& step) {
  Accessor memory(step);
  for (int lane : each(step.active)) {
    Payload payload(step, lane, kValues, step.inputs() - kValues);
    const Bytes to = memory.at(Accessor::kWrite, lane, step.address(kAddress, lane), payload.size);
    copy_bytes(to, payload.bytes(), payload.size, step.warp, step.op);
  }
}

// st.async [address], values, [mbarrier]. A warp's stores land together.
void store_async(Step& step) {
  struct Store {
    Payload payload;
    SharedPlace to, barrier;
  };
  if (!step.cluster().launch.clustered) fail("illegal", "st.async needs a launch in clusters");
  const int barrier_input = step.inputs() - kAddressInputs;
  std::vector<Store> stores;
  for (int lane : each(step.active)) {
    const Payload payload(step, lane, kValues, barrier_input - kValues);
    const SharedPlace to = locate_shared(step, step.op.space, step.address(kAddress, lane));
    const SharedPlace barrier =
        locate_shared(step, step.op.space, step.address(barrier_input, lane));
    require_aligned(to.offset, payload.size, "the address");
    if (&to.cta != &barrier.cta) fail("illegal", "the mbarrier is not in the CTA that is written");
    to.cta.shared.begin_async_write(to.offset, payload.size, step.op.index);
    stores.push_back({payload, to, barrier});
  }
  step.defer(step.cluster().loads, 0, [stores, &warp = step.warp, &op = step.op]() mutable {
    for (auto& [payload, to, barrier] : stores) {
      to.cta.require_running();
      const Bytes bytes = to.cta.shared.end_async_write(to.offset, payload.size);
      copy_bytes(bytes, payload.bytes(), payload.size, warp, op);
      barrier.barrier().complete_bytes(payload.size);
    }
  });
}

// atom, and red, which has no outputs.
void atomic(Step& step) {
  const Instruction& op = step.op;
  const bool compares = op.reduction == Reduction::kCompareSwap;
  const int count = step.inputs() - kValues - compares, size = op.type.bytes();
  Accessor memory(step);
  for (int lane : each(step.active)) {
    const u64 address = step.address(kAddress, lane);
    require_aligned(address, count * size, "the address");
    for (int i = 0; i < count; ++i) {
      const Bytes place = memory.at(Accessor::kRead, lane, address + i * size, size);
      u64 old = 0, old_poison = 0;
      std::memcpy(&old, place.data, size);
      if (place.poison) std::memcpy(&old_poison, place.poison, size);
      if (!place.poison) step.cta().work.bytes_loaded -= size;  // it is done in the L2 cache

      const u64 operand = step.in(kValues + i)[lane];
      u64 value = reduce(op.reduction, op.type, old, operand);
      if (compares) value = op.type.extend(old ^ operand) ? old : step.in(kValues + 1)[lane];
      const bool keeps_old = op.reduction != Reduction::kExchange;
      u64 poison = (old_poison && keeps_old) || step.poison(kValues + i, lane) ? ~u64{0} : 0;
      // A lock that is only being tried must not look like progress.
      if (op.type.extend(value ^ old) || poison != old_poison) {
        const Bytes from{reinterpret_cast<u8*>(&value), reinterpret_cast<u8*>(&poison)};
        const Bytes to = memory.at(Accessor::kWrite, lane, address + i * size, size);
        copy_bytes(to, from, size, step.warp, op);
      }
      if (!step.outputs()) continue;
      step.out(i, lane, op.type.extend(old), old_poison);
      if (!place.poison && op.type.kind != Type::kFloat) step.cluster().gives_way = true;
    }
  }
}

// Row r of matrix m is at the address that lane 8 m + r gives. A lane holds two neighbours of a
// row, or with .trans of a column.
template <Accessor::Kind kKind>
void move_matrices(Step& step) {
  const int count = kKind == Accessor::kRead ? step.outputs() : step.inputs() - kValues;
  Accessor memory(step);
  Lanes<Bytes> rows;
  for (int lane = 0; lane < 8 * count; ++lane) {
    rows[lane] = memory.at(kKind, lane, step.address(kAddress, lane), kChunk);
    if (!rows[lane].poison) fail("out-of-bounds", "a matrix's rows must be in shared memory");
  }
  for (int matrix = 0; matrix < count; ++matrix) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      u8 data[8] = {}, poison[8] = {};
      for (int half = 0; half < 2; ++half) {
        int row = lane / 4, column = lane % 4 * 2 + half;
        if (step.op.has(kTranspose)) std::swap(row, column);
        const Bytes start = rows[8 * matrix + row];
        const Bytes element{start.data + 2 * column, start.poison + 2 * column};
        if (kKind == Accessor::kRead) {
          copy_bytes({data + 2 * half, poison + 2 * half}, element, 2, step.warp, step.op);
        } else {
          Payload pair(step, lane, kValues + matrix, 1);
          const Bytes from{pair.data + 2 * half, pair.poison + 2 * half};
          copy_bytes(element, from, 2, step.warp, step.op);
        }
      }
      if (kKind == Accessor::kRead) {
        step.out(matrix, lane, std::bit_cast<u64>(data), std::bit_cast<u64>(poison));
      }
    }
  }
}

template <class Formula>
void map_addresses(Step& step, Formula formula) {
  Register result;
  for (int lane : each(step.active)) result[lane] = formula(step.in(0)[lane], lane);
  step.out(0, result);
}

template <bool kToGeneric>
void convert_address(Step& step) {
  const Space space = step.op.space;
  if (space == Space::kGlobal || space == Space::kConstant) return step.out(0, step.in(0));
  const u64 window = !kToGeneric ? 0 : space == Space::kLocal ? kLocalWindow : kSharedWindow;
  map_addresses(step, [&](u32 offset, int) { return window | offset; });
}

void map_to_cta(Step& step) {
  const u64 window = step.op.space == Space::kGeneric ? kSharedWindow : 0;
  map_addresses(step, [&](u64 address, int lane) {
    return window | shared_address(step.in(1)[lane], shared_offset(address));
  });
}

void is_in_space(Step& step) {
  map_addresses(step, [&](u64 address, int) {
    if (step.op.space != Space::kShared) return space_of(address) == step.op.space;
    return space_of(address) == Space::kCluster && shared_rank(address) == step.cta().rank;
  });
}

const InstructionSet kMemory = {
    {"ld", load},
    {"st", store},
    {"st.async", store_async},
    {"atom", atomic},
    {"ldmatrix", move_matrices<Accessor::kRead>},
    {"stmatrix", move_matrices<Accessor::kWrite>},
    {"cvta", convert_address<true>},
    {"cvta.to", convert_address<false>},
    {"mapa", map_to_cta},
    {"getctarank",
     [](Step& step) { map_addresses(step, [](u64 a, int) { return shared_rank(a); }); }},
    {"isspacep", is_in_space},
    {"fence.proxy.async", [](Step& step) { ++step.cluster().proxy_fences; }},
};

}  // namespace
}  // namespace emu
