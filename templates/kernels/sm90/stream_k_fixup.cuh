#pragma once

#include "../common/select_bits.cuh"
#include "../gemm/partials.cuh"
#include "grid_barrier.cuh"
#include "layout.cuh"
#include "stream_k_plan.cuh"

// One warp's part in a Stream-K fix-up. A tile's owners divide its fragments among them. Every
// sender leaves the fragments that are not its own in the workspace. Each owner fetches the
// partials and adds them in a fixed order, so that every run gives the same bits.
//
// No flag announces a partial, as that would cost a fence and a second trip at the end of the
// kernel. Instead, partial sums carry a launch epoch in their two low mantissa bits, eight bits for
// each four sums, and the owner polls until it finds that. The epoch is counted in the workspace,
// so that a graph's replay gets a new one too. The partials are cleared before an epoch comes round
// again.
//
//   sync warp -- ready: one arrival, once it has the epoch --> consumers

namespace fp4::sm90 {

constexpr uint32_t kEpochs = 255;  // from 1, since cleared memory reads as 0

DEVICE uint4 with_epoch(float4 sums, uint32_t epoch) {
  const auto word = [&](float sum, int i) {
    return select_bits<3>(epoch >> 2 * i, __float_as_uint(sum));
  };
  return {word(sums.x, 0), word(sums.y, 1), word(sums.z, 2), word(sums.w, 3)};
}

// If the epoch is the right one, this leaves the low bits clear.
DEVICE uint4 without_epoch(uint4 words, uint32_t epoch) {
  return {words.x ^ epoch & 3, words.y ^ epoch >> 2 & 3, words.z ^ epoch >> 4 & 3,
          words.w ^ epoch >> 6};
}

DEVICE bool is_stale(uint4 words) { return (words.x | words.y | words.z | words.w) & 3; }

// As one b128, the four words are written and read together.
DEVICE void st_relaxed(uint4& to, uint4 words) {
  asm volatile(
      "{ .reg .b128 all; mov.b128 all, {%1, %2, %3, %4}; st.relaxed.gpu.global.b128 [%0], all; }"
      :
      : "l"(&to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
      : "memory");
}

DEVICE uint4 ld_relaxed(const uint4& from) {
  uint4 words;
  asm volatile(
      "{ .reg .b128 all; ld.relaxed.gpu.global.b128 all, [%4]; mov.b128 {%0, %1, %2, %3}, all; }"
      : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
      : "l"(&from)
      : "memory");
  return words;
}

template <class K>
class StreamKFixup {
  using Slot = float4[2][kWarpSize];

  // Fragments in flight at once, as far as registers allow.
  static constexpr int kSpare = K::kConsumerRegisters - K::kWgmmas * K::block_m / 2 - 24;
  static constexpr int kAtOnce = smaller(smaller(kSpare / 10, 8), K::received_fragments());

 public:
  using Workspace = StreamKPlan<K>;

  struct Storage {
    Barrier ready;
    uint32_t epoch;

    DEVICE void init(int warp) {
      if (warp == 0) ready.init(1);
    }
  };

  // Run by a whole warp, while the consumers are in their mainloop.
  DEVICE static void start_epoch(const Arguments<K>& arguments, Shared<K>& shared) {
    const Workspace& plan = arguments.workspace.partials;
    if (blockIdx.x >= plan.sharing_workers) return;
    uint32_t epoch = 0, cleared_units = 0;
    if (lane_index() == 0) {
      // A launch adds 256 in all, and no CTA sees the last part of that.
      const uint32_t share = blockIdx.x == 0 ? 256 - (plan.sharing_workers - 1) : 1;
      cleared_units = plan.state->cleared_units;
      epoch = atomicAdd(&plan.state->launches, share) / 256 % kEpochs + 1;
    }
    if (__shfl_sync(kWholeWarp, epoch == 1 || cleared_units < plan.units(), 0)) clear(plan);
    if (lane_index() == 0) {
      shared.reduction.epoch = epoch;
      shared.reduction.ready.arrive();
    }
  }

  DEVICE StreamKFixup(const Arguments<K>& arguments, Shared<K>& shared, int warp)
      : arguments_(arguments), plan_(arguments.workspace.partials), shared_(shared), warp_(warp) {}

  DEVICE bool begin(const Tile& tile, int fragments) {
    peers_ = plan_.peers[blockIdx.x];
    contributes_ = tile.step > 0 && peers_.first == blockIdx.x;
    begin_ = 0;
    end_ = contributes_ ? 0 : fragments;
    others_ = 0;
    if (!contributes_ && tile.steps < arguments_.schedule.steps(tile.group)) {
      const uint32_t rank = blockIdx.x - peers_.first;
      begin_ = fragments * rank / peers_.owners;
      end_ = fragments * (rank + 1) / peers_.owners;
      others_ = peers_.senders - 1;
    }
    if (!contributes_ && others_ == 0) return false;
    shared_.reduction.ready.wait(0);
    epoch_ = shared_.reduction.epoch;
    return true;
  }

  DEVICE void send(int index, const Fragment& fragment, int product) const {
    if (owns(index)) return;
    uint4* slot = plan_.partials + plan_.slot(blockIdx.x, contributes_, warp_) + lane_index();
    uint4* place = slot + (index * K::kProducts + product) * Workspace::kFragmentUnits;
    for (int i = 0; i < 2; ++i)
      st_relaxed(place[i * kWarpSize], with_epoch(quad_of(fragment, i), epoch_));
  }

  // Brings the others' partials into the shared memory that the pipeline has finished with.
  DEVICE void wait() const {
    if (contributes_) return;
    bar_sync<1, K::kConsumerWarps * kWarpSize>();
    const int count = (end_ - begin_) * K::kProducts * others_;
#pragma unroll 1
    for (int first = 0; first < count;) first += fetch(first, min(count - first, kAtOnce));
  }

  DEVICE bool owns(int index) const { return begin_ <= index && index < end_; }

  DEVICE void collect(int index, Fragment& fragment, int product) const {
    const Slot* parts =
        shared_.received[warp_] + ((index - begin_) * K::kProducts + product) * others_;
#pragma unroll 1
    for (int other = 0; other < others_; ++other) {
      for (int i = 0; i < 2; ++i) add_quad(fragment, i, parts[other][i][lane_index()]);
    }
  }

  DEVICE void end() {}
  DEVICE void tail() {}

 private:
  DEVICE static void clear(const Workspace& plan) {
    const GridBarrier barrier(plan.state->partials_barrier, plan.sharing_workers);
    const uint32_t stride = plan.sharing_workers * kWarpSize;
#pragma unroll 2
    for (uint32_t unit = blockIdx.x * kWarpSize + lane_index(); unit < plan.units(); unit += stride)
      plan.partials[unit] = {};
    __syncwarp();
    if (lane_index() == 0) {
      barrier.arrive_and_wait();
      if (blockIdx.x == 0) plan.state->cleared_units = plan.units();  // every CTA has read it
    }
  }

  // Tries for `count` fragments from `first` on, and says how many of them in a row had come.
  DEVICE int fetch(int first, int count) const {
    const uint32_t own_offset = offset(first + lane_index());
    const uint4* all = plan_.partials + lane_index();
    uint4 parts[kAtOnce][2] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const uint4* part = all + __shfl_sync(kWholeWarp, own_offset, i);
      if (i < count) {
        parts[i][0] = ld_relaxed(part[0]);
        parts[i][1] = ld_relaxed(part[kWarpSize]);
      }
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (i >= count) break;
      for (uint4& words : parts[i]) words = without_epoch(words, epoch_);
      if (__any_sync(kWholeWarp, is_stale(parts[i][0]) | is_stale(parts[i][1]))) return i;
      Slot& slot = shared_.received[warp_][first + i];
      for (int half = 0; half < 2; ++half)
        reinterpret_cast<uint4&>(slot[half][lane_index()]) = parts[i][half];
    }
    return count;
  }

  // Of the fragment that is received in this place, in units of 16 bytes from the first slot.
  DEVICE uint32_t offset(uint32_t place) const {
    const uint32_t index = begin_ * K::kProducts + place / others_;
    const uint32_t other = peers_.first + place % others_;
    const uint32_t worker = other + (other >= blockIdx.x);
    const bool contributed = worker == peers_.first + peers_.owners;
    return plan_.slot(worker, contributed, warp_) + index * Workspace::kFragmentUnits;
  }

  const Arguments<K>& arguments_;
  const Workspace& plan_;
  Shared<K>& shared_;
  const int warp_;

  // Of the current tile.
  Peers peers_;
  bool contributes_;
  int begin_, end_, others_;
  uint32_t epoch_;
};

}  // namespace fp4::sm90
