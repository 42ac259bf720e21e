#pragma once

#include <cstring>

#include "../common/occupancy.cuh"
#include "arguments.cuh"

// The host's side of a call: plan, encode the tensor maps, launch.

namespace fp4 {

// `Gemm` names the row's constants, its shared memory and its kernel.
template <class Gemm>
class PersistentLauncher {
  using K = typename Gemm::K;
  using Shared = typename Gemm::Storage;

  static_assert(sizeof(Arguments<K>) <= 32764, "max_groups is past the limit on arguments");
  static_assert(sizeof(Shared) <= kMaxSharedBytes, "the stages do not fit in shared memory");

  // Asking for more than half of the shared memory leaves each CTA an SM to itself.
  static constexpr int kLaunchBytes = larger<int>(sizeof(Shared), 116 * 1024);
  static constexpr int kClusterSize = Place<K>::kClusterSize;
  using Workspace = typename K::template Workspace<K>;

 public:
  static constexpr int kSharedBytes = sizeof(Shared);

  static WorkspaceBytes workspace_bytes(const Extent* extents, int groups) {
    return Workspace::bytes(extents, groups);
  }

  // Launches once for every max_groups groups that have tokens.
  void run(const void* addresses, const Extent* extents, int groups, const Context& context) {
    if (context.device != device_) prepare(context.device);
    Extent batch[K::max_groups];
    int count = 0;
    for (int group = 0; group < groups; ++group) {
      if (extents[group].m > 0) {
        arguments_.addresses[count] = static_cast<const Addresses<K::kProducts>*>(addresses)[group];
        batch[count++] = extents[group];
      }
      if (count == K::max_groups || (count > 0 && group == groups - 1)) {
        launch_batch(batch, count, context);
        count = 0;
      }
    }
  }

 private:
  void prepare(int device) {
    check(cudaFuncSetAttribute(Gemm::kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize,
                               kLaunchBytes));
    check(cudaDeviceGetAttribute(&available_, cudaDevAttrMultiProcessorCount, device));
    if constexpr (kClusterSize > 1)
      available_ = max_active_clusters(Gemm::kernel(), kClusterSize, K::kThreads, kLaunchBytes);
    available_ = smaller(available_, (K::max_ctas ? K::max_ctas : kMaxWorkers) / kClusterSize);
    if (available_ == 0) throw "this GPU has no room for one cluster of the kernel";
    arguments_.schedule.groups = 0;
    device_ = device;
  }

  void launch_batch(const Extent* extents, int count, const Context& context) {
    plan(extents, count);
    arguments_.workspace.bind(arguments_, context);
    for (int slot = 0; slot < count; ++slot) encode(slot);
    const dim3 grid(arguments_.schedule.workers * kClusterSize);
    const LaunchShape shape{grid, K::kThreads, kLaunchBytes, kClusterSize, Workspace::kCooperative};
    launch_kernel(Gemm::kernel(), shape, context, arguments_);
  }

  // A schedule depends on sizes alone, so it stands until they change.
  void plan(const Extent* extents, int count) {
    Schedule<K>& schedule = arguments_.schedule;
    const size_t bytes = count * sizeof(Extent);
    if (count == schedule.groups && !std::memcmp(schedule.extents, extents, bytes)) return;
    std::memcpy(schedule.extents, extents, bytes);
    schedule.groups = count;
    schedule.balance(available_);
    arguments_.workspace.plan(schedule);
  }

  void encode(int slot) {
    const Addresses<K::kProducts>& at = arguments_.addresses[slot];
    const Extent& extent = arguments_.schedule.extents[slot];
    auto& [tokens, weights] = arguments_.inputs[slot];
    if (std::memcmp(&encoded_[slot], &extent, sizeof(Extent))) {
      encoded_[slot] = {};  // in case of an error half way
      tokens.encode(at.a, at.sfa, extent.m, extent.k);
      for (int p = 0; p < K::kProducts; ++p)
        weights[p].encode(at.b[p], at.sfb[p], extent.n, extent.k);
      encoded_[slot] = extent;
    } else {
      tokens.move_to(at.a, at.sfa);
      for (int p = 0; p < K::kProducts; ++p) weights[p].move_to(at.b[p], at.sfb[p]);
    }
    aligned(at.c);
  }

  Arguments<K> arguments_;
  Extent encoded_[K::max_groups] = {};  // the sizes in each slot's tensor maps
  int device_ = -1;
  int available_ = 0;
};

}  // namespace fp4
