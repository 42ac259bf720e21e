// What runs: a launch is made of clusters, a cluster of CTAs, a CTA of warps.
#pragma once

#include <deque>
#include <functional>

#include "global_memory.h"
#include "kernel.h"
#include "shared_memory.h"
#include "tensor_memory.h"

namespace emu {

struct Cta;
struct Cluster;

using Register = Lanes<u64>;

template <class Test>
Mask lanes_where(const Register& values, Test test) {
  u64 mask = 0;
  for (u64 lane = 0; lane < kWarpSize; ++lane) mask |= u64{test(values[lane])} << lane;
  return mask;
}

enum class Schedule {
  kLate,    // asynchronous work finishes only when no warp can go on
  kEager,   // it finishes at once, and the last warp goes first
  kRandom,  // warps and asynchronous work are interleaved at random
  kAhead,   // like kEager, but one CTA of each cluster goes as far as it can before the others
};

struct Launch {
  const Kernel& kernel;
  Dim3 grid, block, cluster;
  bool clustered;  // a size was given, if only 1
  u32 dynamic_shared_bytes;
  Schedule schedule;
  u64 seed;

  u32 shared_bytes() const { return kernel.dynamic_shared_offset + dynamic_shared_bytes; }
  Dim3 clusters() const { return {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z}; }
};

// A warp's part in a barrier.
struct Attendance {
  Mask waiting = 0, released = 0;
  bool counted = false;
  u32 result = 0;  // of bar.red
};

struct Warp {
  // Lanes that are at the same instruction.
  struct Strand {
    int next;
    Mask lanes;
    bool held = false;
  };

  Cta* cta;
  int index;
  Mask live;
  std::vector<Strand> strands;  // by instruction
  std::vector<Register> registers;
  std::vector<Register> poison;  // bits that derive from unwritten memory; empty until some do
  std::vector<u8> local, local_poison;

  std::array<Attendance, 16> named_barriers;
  Attendance warp_barrier, cluster_barrier;
  Lanes<u32> committed_groups[2];  // of cp.async and cp.async.bulk
  u64 fenced_at;                   // the latest tcgen05.fence::after_thread_sync
  bool waits_for_peer;             // in tcgen05.alloc or dealloc
  Mask may_time_out;               // lanes whose next try_wait may return false

  void start(Cta& parent, int warp_index);
  // Runs until every lane is held, one signals another warp, or `budget` instructions are spent.
  void run(int budget);
  bool is_held() const;
  std::string describe_waits();
  Fault placed(Fault fault, int instruction) const;

 private:
  void run_from(size_t first_strand, int budget);
  void place(Strand strand);
  void execute(Step& step, Mask lanes);
};

struct Work {
  u64 bytes_loaded = 0, mma_flops = 0;
};

struct Cta {
  struct NamedBarrier {
    u32 arrived = 0, votes = 0;
  };

  Cluster* cluster;
  u32 rank;
  Dim3 index;
  bool started;
  int live_warps;
  std::vector<Warp> warps;
  SharedMemory shared;
  TensorMemory tensor;
  std::array<NamedBarrier, 16> named_barriers;
  size_t pair_calls;  // tcgen05.alloc and dealloc with cta_group::2, so far
  std::vector<u32> pair_results;
  Work work;

  void start(Cluster& parent, u32 cta_rank);
  void require_running() const;
  Cta& peer();
};

// Something that an instruction began, and that finishes when the schedule says.
struct Pending {
  Warp* warp;
  const Instruction* op;
  Mask lanes;  // the thread that can wait for it, if any can
  std::function<void()> finish;
  u32 group;  // of cp.async or cp.async.bulk
};

struct Cluster {
  explicit Cluster(const Launch& of) : launch(of) {}

  const Launch& launch;
  u64 number;
  std::vector<Cta> ctas;

  std::deque<Pending> loads, stores;  // finish in any order
  std::deque<Pending> tensor_work;    // finishes in order

  u64 events;  // anything that another warp could notice; also the cluster's clock
  u64 instructions_run;
  u32 proxy_fences;
  bool gives_way;  // to the other clusters, after taking a ticket from global memory
  int first_unwritten_read;
  std::optional<Fault> unwritten_store;

  void start(u64 cluster_number);
  bool has_finished() const;
  Cta& cta(u32 rank);
};

inline std::string for_lanes(Mask absent) { return format("for lanes 0x%x of its warp", absent); }

// One instruction, on the lanes of a warp that execute it together.
struct Step {
  Warp& warp;
  const Instruction& op;
  Mask active;
  Register* registers;
  Register* moved;  // the outputs and the moved inputs: `registers`, or their poison

  Mask held = 0;    // lanes that must try again later
  Mask jumped = 0;  // lanes that go to op.target
  Mask exited = 0;
  bool signalled = false;
  std::string* why_held = nullptr;  // set while a deadlock is being described

  Cta& cta() const { return *warp.cta; }
  Cluster& cluster() const { return *warp.cta->cluster; }
  int inputs() const { return op.inputs.size(); }
  int outputs() const { return op.outputs.size(); }

  const Register& in(int i) const { return (i < op.moved ? moved : registers)[op.inputs[i]]; }
  u64 address(int i, int lane) const { return in(i)[lane] + in(i + 1)[lane]; }
  u64 poison(int i, int lane) const {
    return warp.poison.empty() ? 0 : warp.poison[op.inputs[i]][lane];
  }
  // An input on which the active lanes have to agree.
  u32 uniform(int i) const;

  void out(int i, const Register& values) const;
  void out(int i, int lane, u64 value, u64 poison = 0) const {
    registers[op.outputs[i]][lane] = value;
    if (poison && warp.poison.empty()) begin_poison();
    if (!warp.poison.empty()) warp.poison[op.outputs[i]][lane] = poison;
  }

  template <class Describe>
  void hold(Mask lanes, Describe why) {
    held |= lanes;
    if (why_held && lanes) *why_held = why();
  }
  // Ends the warp's turn, so that whoever waits for this sees it at once.
  void signal() {
    signalled = true;
    ++cluster().events;
  }
  void defer(std::deque<Pending>& queue, Mask lanes, std::function<void()> finish) const;

 private:
  void begin_poison() const;
};

}  // namespace emu
