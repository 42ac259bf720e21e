// Asynchronous copies: cp.async, cp.async.bulk and TMA (PTX ISA 5.5, 9.7.9.25).
#include "../tensor_map.h"
#include "access.h"

namespace emu {
namespace {

// What a copy moves, as rows that follow each other in shared memory before the swizzle.
struct Tile {
  struct Row {
    u8* global;      // of the first byte in range
    u32 begin, end;  // the bytes in range; the rest is fill
  };

  u32 row_bytes;
  u32 swizzle_span = kChunk;
  Type element = {};
  std::vector<Row> rows = {};

  u32 bytes() const { return row_bytes * rows.size(); }

  // Calls visit(shared offset, global bytes, how many of them are in range) for each chunk.
  template <class Visit>
  void for_each_chunk(u32 offset, Visit visit) const {
    for (const Row& row : rows) {
      for (u32 at = 0; at < row_bytes; at += kChunk, offset += kChunk) {
        const u32 end = std::min(row.end, at + kChunk);
        const u32 count = at >= row.begin && at < end ? end - at : 0;
        visit(swizzle(offset, swizzle_span), row.global + (at - row.begin), count);
      }
    }
  }
};

// Reads an instruction's operands in order.
struct Operands {
  const Step& step;
  int lane;
  int next = 0;

  u64 value() { return step.in(next++)[lane]; }
  u64 address() { return value() + value(); }
  SharedPlace shared(Space space) { return locate_shared(step, space, address()); }
};

Tile linear_tile(u64 address, u32 size, Type element = {}) {
  require_aligned(address, kChunk, "a bulk copy's global address");
  require_aligned(size, kChunk, "a bulk copy's size");
  return {size, kChunk, element, {{size ? GlobalMemory().at(address, size) : nullptr, 0, size}}};
}

TensorMap& checked(TensorMap& map) {
  if (map.mark != TensorMap::kMark) fail("illegal", "the tensor map was never encoded");
  return map;
}

Type element_type(const TensorMap& map) {
  // In the order of CUtensorMapDataType. Nothing reduces the types after these.
  constexpr const char* kNames[] = {"u8",  "u16", "u32", "s32",  "u64", "s64",
                                    "f16", "f32", "f64", "bf16", "f32"};
  return map.data_type < std::size(kNames) ? named_type(kNames[map.data_type]) : Type{};
}

// Takes [map, {coordinates}] from the operands.
Tile tensor_tile(Operands& operands, u32 rank, bool is_store) {
  GlobalMemory global;
  const u64 map_address = operands.address();
  require_aligned(map_address, 64, "the tensor map's address");
  const TensorMap& map =
      checked(*reinterpret_cast<TensorMap*>(global.at(map_address, sizeof(TensorMap))));
  if (map.rank != rank) fail("illegal", "a %ud copy with a tensor map of rank %u", rank, map.rank);

  Tile tile{map.box[0] * map.element_bits / 8, map.swizzle_span, element_type(map)};
  if (!map.is_emulated || (tile.swizzle_span > kChunk && tile.row_bytes != tile.swizzle_span)) {
    fail("unsupported",
         "a tensor map with interleaving, padded or tf32 elements, NaN as fill, "
         "swizzle atoms over 16 bytes, or rows narrower than the swizzle");
  }

  s64 start[TensorMap::kMaxRank], extent[TensorMap::kMaxRank], row_count = 1;
  for (u32 axis = 0; axis < rank; ++axis) {
    start[axis] = s32(operands.value());
    if (is_store && start[axis] < 0) fail("illegal", "a tensor store at a negative coordinate");
    extent[axis] = (map.box[axis] + map.steps[axis] - 1) / map.steps[axis];
    if (axis) row_count *= extent[axis];
  }
  require_aligned(map.address, kChunk, "the tensor's address");
  require_aligned(start[0] * map.element_bits / 4, 2 * kChunk,
                  "the box's start along the first axis, in half bytes,");

  const s64 first_byte = start[0] * map.element_bits / 8;
  const s64 tensor_row_bytes = (s64{map.sizes_less_one[0]} + 1) * map.element_bits / 8;
  const u32 begin = std::clamp<s64>(-first_byte, 0, tile.row_bytes);
  const u32 end = std::clamp<s64>(tensor_row_bytes - first_byte, 0, tile.row_bytes);
  tile.rows.resize(row_count);
  for (s64 row = 0; row < row_count; ++row) {
    u64 address = map.address + first_byte + begin;
    bool in_range = begin < end;
    for (s64 axis = 1, rest = row; axis < rank; rest /= extent[axis++]) {
      const s64 position = start[axis] + rest % extent[axis] * map.steps[axis];
      in_range &= position >= 0 && position <= map.sizes_less_one[axis];
      address += position * map.strides[axis];
    }
    if (in_range) tile.rows[row] = {global.at(address, end - begin), begin, end};
  }
  return tile;
}

// Takes [mbarrier] and the multicast mask from the operands, and starts a copy for each receiver.
// `write` fills the receiver's memory when the copy finishes.
void deliver(Operands& operands, SharedPlace to, u32 bytes, std::function<void(Cta&)> write) {
  const Step& step = operands.step;
  const u32 barrier_address = operands.address();
  const u32 barrier_rank = shared_rank(barrier_address), offset = shared_offset(barrier_address);
  const bool multicast = step.op.has(kMulticast), pair = step.op.has(kPair);
  const Mask receivers = multicast ? u16(operands.value()) : 1u << to.cta.rank;
  if (!multicast && (barrier_rank ^ to.cta.rank) > pair) {
    fail("illegal", "a copy to CTA %u of the cluster signals an mbarrier in CTA %u", to.cta.rank,
         barrier_rank);
  }
  for (int rank : each(receivers)) {
    Cta& receiver = step.cluster().cta(rank);
    // With cta_group::2, the mbarrier's address says which CTA of the receiver's pair is told.
    Cta& told = step.cluster().cta(pair ? (rank & ~1) | (barrier_rank & 1) : rank);
    told.shared.barrier(offset);  // faults unless it is initialised
    receiver.shared.begin_async_write(to.offset, bytes, step.op.index);
    step.defer(step.cluster().loads, 0, [=, &receiver, &told] {
      receiver.require_running();
      told.require_running();
      write(receiver);
      told.shared.barrier(offset).complete_bytes(bytes);
    });
  }
}

void load_tile(Operands& operands, SharedPlace to, const Tile& tile) {
  deliver(operands, to, tile.bytes(), [tile, offset = to.offset](Cta& receiver) {
    u8* const memory = receiver.shared.end_async_write(offset, tile.bytes()).data - offset;
    tile.for_each_chunk(offset, [&](u32 at, const u8* global, u32 count) {
      receiver.work.bytes_loaded += count;
      if (count == kChunk) return void(std::memcpy(memory + at, global, kChunk));
      std::memset(memory + at, 0, kChunk);
      if (count) std::memcpy(memory + at, global, count);
    });
  });
}

void reduce_bytes(Bytes into, const u8* other, u32 size, const Type& type, Reduction reduction) {
  for (u32 at = 0; at < size; at += type.bytes()) {
    u64 old = 0, value = 0;
    std::memcpy(&old, other + at, type.bytes());
    std::memcpy(&value, into.data + at, type.bytes());
    value = reduce(reduction, type, old, value);
    std::memcpy(into.data + at, &value, type.bytes());
  }
}

// Ends an asynchronous read of one chunk, and stores it or reduces it into `to`.
void send_chunk(Warp& warp, const Instruction& op, u32 offset, Bytes to, u32 size, Type element) {
  u8 data[kChunk];
  const Bytes chunk = warp.cta->shared.end_async_read(offset), from{data, chunk.poison};
  std::memcpy(data, chunk.data, kChunk);
  if (op.has(kReduce)) reduce_bytes(from, to.data, size, element, op.reduction);
  if (size) copy_bytes(to, from, size, warp, op);
}

void begin_reading(const Step& step, u32 offset, u32 size) {
  for (u32 at = offset; at < offset + size; at += kChunk) {
    step.cta().shared.begin_async_read(at, step.op.index, step.cluster().proxy_fences);
  }
}

void store_tile(const Operands& operands, u32 offset, const Tile& tile) {
  const Step& step = operands.step;
  begin_reading(step, offset, tile.bytes());
  step.defer(step.cluster().stores, 1u << operands.lane, [=, &warp = step.warp, &op = step.op] {
    if (!warp.cta->live_warps) {
      fail("missing-wait", "the block exits while this copy still reads its shared memory");
    }
    tile.for_each_chunk(offset, [&](u32 at, u8* global, u32 count) {
      send_chunk(warp, op, at, {global, nullptr}, count, tile.element);
    });
  });
}

SharedPlace aligned(SharedPlace place, u32 alignment) {
  require_aligned(place.offset, alignment, "the copy's shared address");
  return place;
}

void bulk_load(Operands in) {
  const SharedPlace to = aligned(in.shared(in.step.op.space), kChunk);
  const u64 from = in.address();
  load_tile(in, to, linear_tile(from, in.value()));
}

void bulk_store(Operands in) {
  const u64 to = in.address();
  const SharedPlace from = aligned(in.shared(Space::kShared), kChunk);
  store_tile(in, from.offset, linear_tile(to, in.value(), in.step.op.type));
}

void bulk_between_ctas(Operands in) {
  const SharedPlace to = aligned(in.shared(Space::kCluster), kChunk);
  const u32 from = aligned(in.shared(Space::kShared), kChunk).offset, size = in.value();
  require_aligned(size, kChunk, "a bulk copy's size");
  begin_reading(in.step, from, size);
  deliver(in, to, size, [=, &warp = in.step.warp, &op = in.step.op](Cta& cta) {
    warp.cta->require_running();
    for (u32 at = 0; at < size; at += kChunk) {
      const Bytes chunk = cta.shared.end_async_write(to.offset + at, kChunk);
      send_chunk(warp, op, from + at, chunk, kChunk, {});
    }
  });
}

// [to], [map, {coordinates}], [mbarrier], mask
void tensor_load(Operands in) {
  const u32 rank = in.step.inputs() - 3 * kAddressInputs - in.step.op.has(kMulticast);
  const SharedPlace to = aligned(in.shared(in.step.op.space), 128);
  load_tile(in, to, tensor_tile(in, rank, /*is_store=*/false));
}

// [map, {coordinates}], [from]
void tensor_store(Operands in) {
  const Tile tile = tensor_tile(in, in.step.inputs() - 2 * kAddressInputs, /*is_store=*/true);
  store_tile(in, aligned(in.shared(Space::kShared), 128).offset, tile);
}

// cp.async [to], [from], size, bytes to read
void small_load(Operands in) {
  const SharedPlace to = in.shared(Space::kShared);
  const u64 from = in.address();
  const u32 size = in.value(), wanted = in.value();
  if (wanted > size) fail("illegal", "cp.async reads %u bytes for a copy of %u", wanted, size);
  aligned(to, size);
  if (wanted) require_aligned(from, size, "the copy's global address");
  const u8* const global = wanted ? GlobalMemory().at(from, wanted) : nullptr;
  to.cta.shared.begin_async_write(to.offset, size, in.step.op.index);
  in.step.defer(in.step.cluster().loads, 1u << in.lane, [=] {
    u8* const data = to.cta.shared.end_async_write(to.offset, size).data;
    std::fill(std::copy_n(global, wanted, data), data + size, 0);
    to.cta.work.bytes_loaded += wanted;
  });
}

template <void (*kCopy)(Operands)>
void in_each_lane(Step& step) {
  for (int lane : each(step.active)) kCopy({step, lane});
}

void commit_group(Step& step) {
  for (int lane : each(step.active)) ++step.warp.committed_groups[step.op.has(kBulk)][lane];
}

// A warp's small loads are finished here and now, which is as late as they can be.
void wait_for_groups(Step& step) {
  const bool bulk = step.op.has(kBulk);
  const u32 allowed = step.uniform(0);
  const auto awaited = [&](const Pending& copy) {
    if (copy.warp != &step.warp || !(copy.lanes & step.active)) return false;
    return copy.group + allowed < step.warp.committed_groups[bulk][lowest(copy.lanes)];
  };
  if (bulk) {
    if (std::ranges::none_of(step.cluster().stores, awaited)) return;
    return step.hold(step.active, [] { return "for its bulk copies"; });
  }
  for (const Pending& copy : step.cluster().loads) {
    if (awaited(copy)) copy.finish();
  }
  std::erase_if(step.cluster().loads, awaited);
}

// tensormap.replace [map], axis, value
template <auto kChange>
void replace(Step& step) {
  Accessor memory(step);
  for (int lane : each(step.active)) {
    u8* const bytes =
        memory.at(Accessor::kWrite, lane, step.address(0, lane), sizeof(TensorMap)).data;
    TensorMap map;
    std::memcpy(&map, bytes, sizeof map);
    kChange(checked(map), step.in(2)[lane], step.in(step.inputs() - 1)[lane]);
    std::memcpy(bytes, &map, sizeof map);
  }
}

void publish_tensor_map(Operands in) {
  u8* const to = GlobalMemory().at(in.address(), sizeof(TensorMap));
  const SharedPlace from = in.shared(Space::kShared);
  std::memcpy(to, from.cta.shared.read(from.offset, sizeof(TensorMap)).data, sizeof(TensorMap));
}

const InstructionSet kCopies = {
    {"cp.async", in_each_lane<small_load>},
    {"bulk.load", in_each_lane<bulk_load>},
    {"bulk.store", in_each_lane<bulk_store>},
    {"bulk.between_ctas", in_each_lane<bulk_between_ctas>},
    {"tensor.load", in_each_lane<tensor_load>},
    {"tensor.store", in_each_lane<tensor_store>},
    {"commit_group", commit_group},
    {"wait_group", wait_for_groups},
    {"tensormap.global_address", replace<[](TensorMap& map, u64, u64 to) { map.address = to; }>},
    {"tensormap.global_dim",
     replace<[](TensorMap& map, u64 axis, u32 size) { map.sizes_less_one[axis] = size - 1; }>},
    {"tensormap.global_stride",
     replace<[](TensorMap& map, u64 axis, u64 stride) { map.strides[axis + 1] = stride; }>},
    {"tensormap.box_dim",
     replace<[](TensorMap& map, u64 axis, u32 size) { map.box[axis] = size; }>},
    {"tensormap.cp_fenceproxy", in_each_lane<publish_tensor_map>},
};

}  // namespace
}  // namespace emu
