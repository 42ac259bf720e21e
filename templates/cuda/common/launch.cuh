// The host's side of a call: plan, encode the tensor maps, launch.

#include <cstring>

template <class K>
class Launcher {
  static_assert(sizeof(Arguments<K>) <= 32764, "max_groups is past the limit on arguments");
  static_assert(sizeof(Shared<K>) <= kMaxSharedBytes, "the stages do not fit in shared memory");

  // Asking for more than half of the shared memory leaves each CTA an SM to itself.
  static constexpr int kSharedBytes = larger<int>(sizeof(Shared<K>), 116 * 1024);
  static constexpr int kClusterSize = Place<K>::kClusterSize;

 public:
  // Launches once for every max_groups groups that have tokens.
  void run(const Addresses<K::products>* addresses, const Extent* extents, int groups, int device) {
    if (device != device_) prepare(device);
    Extent batch[K::max_groups];
    int count = 0;
    for (int group = 0; group < groups; ++group) {
      if (extents[group].m > 0) {
        arguments_.addresses[count] = addresses[group];
        batch[count++] = extents[group];
      }
      if (count == K::max_groups || (count > 0 && group == groups - 1)) {
        plan(batch, count);
        arguments_.workspace.prepare_launch(arguments_, device);
        for (int slot = 0; slot < count; ++slot) encode(slot);
        const int ctas = arguments_.schedule.workers * kClusterSize;
        ClusterLaunch(ctas, kClusterSize, K::kThreads, kSharedBytes).start(gemm<K>, arguments_);
        count = 0;
      }
    }
  }

 private:
  void prepare(int device) {
    check(cudaFuncSetAttribute(gemm<K>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
    check(cudaDeviceGetAttribute(&available_, cudaDevAttrMultiProcessorCount, device));
    if constexpr (kClusterSize > 1)
      available_ = ClusterLaunch(kClusterSize, kClusterSize, K::kThreads, kSharedBytes)
                       .max_clusters(gemm<K>);
    available_ = smaller(available_, (K::max_ctas ? K::max_ctas : kMaxWorkers) / kClusterSize);
    if (available_ == 0) throw "this GPU has no room for one cluster of the kernel";
    arguments_.schedule.groups = 0;
    device_ = device;
  }

  void encode(int slot) {
    const Addresses<K::products>& at = arguments_.addresses[slot];
    const Extent& extent = arguments_.schedule.extents[slot];
    auto& [tokens, weights] = arguments_.inputs[slot];
    if (std::memcmp(&encoded_[slot], &extent, sizeof(Extent))) {
      encoded_[slot] = {};  // in case of an error half way
      tokens.encode(at.a, at.sfa, extent.m, extent.k);
      for (int p = 0; p < K::products; ++p)
        weights[p].encode(at.b[p], at.sfb[p], extent.n, extent.k);
      encoded_[slot] = extent;
    } else {
      tokens.move_to(at.a, at.sfa);
      for (int p = 0; p < K::products; ++p) weights[p].move_to(at.b[p], at.sfb[p]);
    }
    aligned(at.c);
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

  Arguments<K> arguments_;
  Extent encoded_[K::max_groups] = {};  // the sizes in each slot's tensor maps
  int device_ = -1;
  int available_ = 0;
};

// Static, or the loader would share one launcher among all the submissions in a process.
template <class Row>
static const char* launch(const void* addresses, const Extent* extents, int groups, int device) {
  static thread_local Launcher<Kernel<Row>> launcher;
  return on_device(device, [&] {
    launcher.run(static_cast<const Addresses<Row::products>*>(addresses), extents, groups, device);
  });
}
