// The state in which clusters, CTAs and warps begin.
#include "machine.h"

#include <map>

namespace emu {
namespace {

struct Thread {
  const Launch& launch;
  const Cta& cta;
  u32 index;

  u32 lane() const { return index % kWarpSize; }
  u64 block_number() const { return cta.cluster->number * launch.cluster.volume() + cta.rank; }
};

const std::map<std::string, Dim3 (*)(Thread)> kSpecialVectors = {
    {"%tid", [](Thread t) { return t.launch.block.point(t.index); }},
    {"%ntid", [](Thread t) { return t.launch.block; }},
    {"%ctaid", [](Thread t) { return t.cta.index; }},
    {"%nctaid", [](Thread t) { return t.launch.grid; }},
    {"%clusterid", [](Thread t) { return t.launch.clusters().point(t.cta.cluster->number); }},
    {"%nclusterid", [](Thread t) { return t.launch.clusters(); }},
    {"%cluster_ctaid", [](Thread t) { return t.launch.cluster.point(t.cta.rank); }},
    {"%cluster_nctaid", [](Thread t) { return t.launch.cluster; }},
};

const std::map<std::string, u64 (*)(Thread)> kSpecialScalars = {
    {"%laneid", [](Thread t) -> u64 { return t.lane(); }},
    {"%warpid", [](Thread t) -> u64 { return t.index / kWarpSize; }},
    {"%smid", [](Thread t) -> u64 { return t.block_number() % b200::kSms; }},
    {"%nsmid", [](Thread) -> u64 { return b200::kSms; }},
    {"%cluster_ctarank", [](Thread t) -> u64 { return t.cta.rank; }},
    {"%cluster_nctarank", [](Thread t) -> u64 { return t.launch.cluster.volume(); }},
    {"%dynamic_smem_size", [](Thread t) -> u64 { return t.launch.dynamic_shared_bytes; }},
    {"%lanemask_eq", [](Thread t) -> u64 { return 1u << t.lane(); }},
    {"%lanemask_lt", [](Thread t) -> u64 { return low_bits(t.lane()); }},
    {"%lanemask_le", [](Thread t) -> u64 { return low_bits(t.lane() + 1); }},
    {"%lanemask_ge", [](Thread t) -> u64 { return Mask(~low_bits(t.lane())); }},
    {"%lanemask_gt", [](Thread t) -> u64 { return Mask(~low_bits(t.lane() + 1)); }},
};

void fill(Register& lanes, const Preset& preset, const Cta& cta, u32 thread) {
  const Launch& launch = cta.cluster->launch;
  if (preset.source == "number") return lanes.fill(preset.value);
  if (preset.source == "shared") return lanes.fill(shared_address(cta.rank, preset.value));
  if (const auto found = kSpecialVectors.find(preset.source); found != kSpecialVectors.end()) {
    constexpr u32 Dim3::* kAxes[] = {&Dim3::x, &Dim3::y, &Dim3::z};
    for (u64& lane : lanes) lane = found->second({launch, cta, thread++}).*kAxes[preset.value];
  } else {
    const auto read = kSpecialScalars.at(preset.source);
    for (u64& lane : lanes) lane = read({launch, cta, thread++});
  }
}

}  // namespace

void Warp::start(Cta& parent, int warp_index) {
  const Launch& launch = parent.cluster->launch;
  const u32 first_thread = warp_index * kWarpSize;
  cta = &parent;
  index = warp_index;
  live = low_bits(std::min<u64>(launch.block.volume() - first_thread, kWarpSize));
  strands = {{0, live}};
  registers.resize(launch.kernel.registers);
  for (const Preset& preset : launch.kernel.presets) {
    fill(registers[preset.slot], preset, parent, first_thread);
  }
  poison.clear();
  local.assign(launch.kernel.local_bytes * kWarpSize, 0);
  local_poison = local;
  named_barriers = {};
  warp_barrier = cluster_barrier = {};
  committed_groups[0] = committed_groups[1] = {};
  fenced_at = may_time_out = 0;
  waits_for_peer = false;
}

Fault Warp::placed(Fault fault, int instruction) const {
  if (fault.instruction < 0) fault.instruction = instruction;
  fault.block = cta->index;
  fault.warp = index;
  return fault;
}

void Cta::start(Cluster& parent, u32 cta_rank) {
  const Launch& launch = parent.launch;
  const Dim3 outer = launch.clusters().point(parent.number), inner = launch.cluster.point(cta_rank);
  cluster = &parent;
  rank = cta_rank;
  index = {outer.x * launch.cluster.x + inner.x, outer.y * launch.cluster.y + inner.y,
           outer.z * launch.cluster.z + inner.z};
  started = false;
  shared.reset(launch.shared_bytes());
  tensor.reset();
  named_barriers = {};
  pair_calls = 0;
  pair_results.clear();
  work = {};
  live_warps = round_up(launch.block.volume(), kWarpSize) / kWarpSize;
  warps.resize(live_warps);
  for (int i = 0; i < live_warps; ++i) warps[i].start(*this, i);
}

void Cta::require_running() const {
  if (!started) {
    fail("cluster", "CTA %u of the cluster may not have started yet: a cluster barrier is missing",
         rank);
  }
  if (!live_warps) {
    fail("cluster", "CTA %u of the cluster has already exited: a barrier or a wait is missing",
         rank);
  }
}

Cta& Cta::peer() {
  if (cluster->ctas.size() % 2) {
    fail("illegal", "cta_group::2 needs clusters of an even size, not %zu", cluster->ctas.size());
  }
  return cluster->ctas[rank ^ 1];
}

void Cluster::start(u64 cluster_number) {
  number = cluster_number;
  events = instructions_run = proxy_fences = 0;
  gives_way = false;
  first_unwritten_read = -1;
  unwritten_store.reset();
  ctas.resize(launch.cluster.volume());
  for (u32 rank = 0; rank < ctas.size(); ++rank) ctas[rank].start(*this, rank);
}

bool Cluster::has_finished() const {
  return std::ranges::none_of(ctas, &Cta::live_warps) && loads.empty() && stores.empty() &&
         tensor_work.empty();
}

Cta& Cluster::cta(u32 rank) {
  if (rank >= ctas.size()) {
    fail("out-of-bounds", "access to CTA %u of a cluster of %zu", rank, ctas.size());
  }
  ctas[rank].require_running();
  return ctas[rank];
}

}  // namespace emu
