#include "scheduler.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <list>
#include <mutex>
#include <thread>

namespace emu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTurn = 4096;  // instructions before another warp runs

// A cluster is quiet while nothing happens that another warp could notice. That is measured in
// instructions, and a round in which every warp is held counts as many.
constexpr u64 kQuietRound = 1 << 19;
constexpr u64 kQuietBeforeGivingWay = 1 << 16;
constexpr u64 kQuietBeforeDeadlock = 1 << 25;

// Decides, within one cluster, who goes next.
class ClusterRun {
 public:
  explicit ClusterRun(const Launch& launch) : cluster(launch), schedule_(launch.schedule) {}

  void start(u64 number) {
    cluster.start(number);
    quiet = 0;
    lot_ = cluster.launch.seed << 32 ^ number;
  }

  void round() {
    const u64 events = cluster.events, instructions = cluster.instructions_run;
    switch (schedule_) {
      case Schedule::kLate:
        for (Cta& cta : cluster.ctas) {
          for (Warp& warp : cta.warps) warp.run(kTurn);
        }
        break;
      case Schedule::kRandom:
        for (int turn = 0; turn < 16; ++turn) run_by_lot();
        if (cluster.events != events) break;
        [[fallthrough]];
      case Schedule::kEager:
        for (Cta& cta : cluster.ctas) run_eagerly(cta);
        break;
      case Schedule::kAhead:
        run_eagerly(by_lead(0));
        for (size_t i = 1; i < cluster.ctas.size() && cluster.events == events; ++i) {
          run_until_an_event(by_lead(i));
        }
        break;
    }
    if (cluster.events != events || finish_latest()) {
      quiet = 0;
      return;
    }

    bool all_held = true;
    for (Cta& cta : cluster.ctas) {
      for (Warp& warp : cta.warps) all_held &= warp.is_held();
    }
    quiet += all_held ? kQuietRound : cluster.instructions_run - instructions;
    if (quiet < kQuietBeforeGivingWay) return;
    for (Cta& cta : cluster.ctas) {
      for (Warp& warp : cta.warps) warp.may_time_out = kAllLanes;
    }
  }

  // Placed at the likeliest cause: a warp that loops, or else one that waits on an mbarrier.
  Fault stuck(const char* kind, std::string message) {
    Fault fault{kind};
    int most_suspicion = -1;
    for (Cta& cta : cluster.ctas) {
      for (Warp& warp : cta.warps) {
        const std::string waits = warp.describe_waits();
        const int suspicion = !warp.is_held() ? 2 : waits.find("mbarrier") != std::string::npos;
        if (warp.live && suspicion > most_suspicion) {
          fault = warp.placed({kind}, warp.strands[0].next);
          most_suspicion = suspicion;
        }
        message += waits;
      }
    }
    fault.message = message;
    return fault;
  }

  Cluster cluster;
  u64 quiet;

 private:
  u64 draw(u64 choices) {
    lot_ = lot_ * 6364136223846793005 + 1442695040888963407;
    return (lot_ >> 33) % choices;
  }

  void finish(std::deque<Pending>& queue, size_t position) {
    const Pending pending = std::move(queue[position]);
    queue.erase(queue.begin() + position);
    ++cluster.events;
    try {
      pending.finish();
    } catch (Fault& fault) {
      throw pending.warp->placed(fault, pending.op->index);
    }
  }

  // Loads overtake each other and the MMAs, so that a buffer released too early is still in use.
  bool finish_latest() {
    for (std::deque<Pending>* queue : {&cluster.loads, &cluster.tensor_work, &cluster.stores}) {
      if (queue->empty()) continue;
      finish(*queue, queue == &cluster.loads ? queue->size() - 1 : 0);
      return true;
    }
    return false;
  }

  void run_eagerly(Cta& cta) {
    for (size_t i = cta.warps.size(); i--;) {
      cta.warps[i].run(kTurn);
      while (finish_latest()) continue;
    }
  }

  // Each cluster of a grid has another of its CTAs lead, starting with the last.
  Cta& by_lead(size_t place) {
    const size_t size = cluster.ctas.size();
    return cluster.ctas[size - 1 - (cluster.number + cluster.launch.seed + place) % size];
  }

  // So that the leader hears of each thing before the CTA's other warps do.
  void run_until_an_event(Cta& cta) {
    const u64 events = cluster.events, count = cta.warps.size(), first = draw(count);
    for (u64 i = 0; i < count && cluster.events == events; ++i) {
      cta.warps[(first + i) % count].run(kTurn);
      while (finish_latest()) continue;
    }
  }

  void run_by_lot() {
    Cta& cta = cluster.ctas[draw(cluster.ctas.size())];
    cta.warps[draw(cta.warps.size())].run(1 << draw(10));
    std::deque<Pending>* const queues[] = {&cluster.tensor_work, &cluster.loads, &cluster.stores};
    std::deque<Pending>& queue = *queues[draw(3)];
    if (!queue.empty()) finish(queue, &queue == &cluster.tensor_work ? 0 : draw(queue.size()));
  }

  const Schedule schedule_;
  u64 lot_;
};

// Hands out a launch's clusters to the host's threads.
class GridRun {
 public:
  GridRun(const Launch& launch, double seconds_allowed)
      : launch_(launch),
        seconds_allowed_(seconds_allowed),
        work_(launch.grid.volume()),
        end_(launch.clusters().volume()) {}

  // Keeps up to `capacity` clusters resident, but starts another only when one gives way.
  void run_clusters(size_t capacity) {
    std::list<ClusterRun> resident;
    auto current = resident.end();
    try {
      for (;;) {
        if (current == resident.end()) {
          if (const u64 number = resident.size() < capacity ? next_++ : ~u64{0}; number < end_) {
            current = resident.emplace(current, launch_);
            current->start(number);
          } else if (resident.empty()) {
            return;
          } else {
            current = resident.begin();
          }
        }
        if (run_until_it_gives_way(*current)) {
          for (ClusterRun& other : resident) other.quiet = std::min(other.quiet, u64{1});
        }
        if (current->cluster.has_finished()) {
          collect(current->cluster);
          if (const u64 number = next_++; number < end_) {
            current->start(number);
          } else {
            current = resident.erase(current);
          }
          continue;
        }
        const u64 limit = std::max(kQuietBeforeDeadlock / resident.size(), 2 * kQuietRound);
        if (std::ranges::all_of(resident, [&](auto& run) { return run.quiet > limit; }) &&
            (resident.size() == capacity || next_ >= end_)) {
          throw current->stuck("deadlock", "no warp can make progress");
        }
        ++current;
      }
    } catch (Fault& fault) {
      // Earlier clusters run on, so the fault reported does not depend on the host's timing.
      std::lock_guard lock(mutex_);
      if (current->cluster.number >= end_) return;
      end_ = current->cluster.number;
      outcome_.fault = fault;
    }
  }

  // Blocks are dealt in launch order, each to the SM that has loaded least so far.
  Outcome outcome() {
    std::array<Work, b200::kSms> sms = {};
    for (const Work& block : work_) {
      Work& sm = *std::ranges::min_element(sms, {}, &Work::bytes_loaded);
      for (u64 Work::* count : {&Work::bytes_loaded, &Work::mma_flops}) {
        sm.*count += block.*count;
        outcome_.total.*count += block.*count;
        outcome_.busiest_sm.*count = std::max(outcome_.busiest_sm.*count, sm.*count);
      }
    }
    outcome_.first_block = work_[0];
    return outcome_;
  }

 private:
  // Returns whether anything happened.
  bool run_until_it_gives_way(ClusterRun& run) {
    const u64 events = run.cluster.events;
    run.cluster.gives_way = false;
    do {
      run.round();
      if (std::chrono::duration<double>(Clock::now() - began_).count() > seconds_allowed_) {
        throw run.stuck("timeout", format("still running after %.0f s", seconds_allowed_));
      }
    } while (!run.cluster.has_finished() && !run.cluster.gives_way &&
             run.quiet < kQuietBeforeGivingWay);
    return run.cluster.events != events;
  }

  void collect(const Cluster& cluster) {
    for (const Cta& cta : cluster.ctas) {
      work_[cluster.number * cluster.ctas.size() + cta.rank] = cta.work;
    }
    std::lock_guard lock(mutex_);
    if (cluster.unwritten_store && cluster.number < first_unwritten_) {
      first_unwritten_ = cluster.number;
      outcome_.unwritten_store = cluster.unwritten_store;
    }
  }

  const Launch& launch_;
  const double seconds_allowed_;
  const Clock::time_point began_ = Clock::now();
  std::vector<Work> work_;
  std::atomic<u64> next_ = 0, end_;
  std::mutex mutex_;
  u64 first_unwritten_ = ~u64{0};
  Outcome outcome_;
};

u64 host_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

}  // namespace

u32 blocks_per_sm(u32 threads, u32 shared_bytes) {
  return std::min({b200::kBlocksPerSm, b200::kThreadsPerSm / u32(round_up(threads, kWarpSize)),
                   b200::kSharedBytesPerSm / shared_bytes});
}

u32 resident_clusters(const Launch& launch) {
  const u32 blocks = b200::kSms * blocks_per_sm(launch.block.volume(), launch.shared_bytes());
  return blocks / launch.cluster.volume();
}

Outcome run(const Launch& launch, double seconds_allowed) {
  GridRun grid(launch, seconds_allowed);
  if (launch.kernel.blocks_communicate) {
    // One host thread keeps the order of atomics the same from run to run.
    grid.run_clusters(resident_clusters(launch));
  } else {
    std::vector<std::jthread> threads(std::min(host_cores(), launch.clusters().volume()));
    for (std::jthread& thread : threads) thread = std::jthread([&] { grid.run_clusters(1); });
  }
  return grid.outcome();
}

}  // namespace emu
