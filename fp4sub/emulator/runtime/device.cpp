#include "device.h"

namespace emu {

constexpr u64 kMaxBlocks = 10'000'000;

Host emu_host;

extern "C" void* emu_allocate(u64 size) { return allocate_global(size, false); }

extern "C" bool emu_is_global(u64 address) { return nearest_allocation(address).holds(address, 0); }

void report(const Fault& fault, int kernel) {
  emu_host.report(fault.kind, fault.message.c_str(), kernel, fault.instruction, &fault.block,
                  fault.warp);
}

static std::string text(Dim3 size) { return format("(%u, %u, %u)", size.x, size.y, size.z); }

std::string check_launch(const Launch& launch) {
  const auto& [kernel, grid, block, cluster, clustered, shared_bytes, schedule, seed] = launch;
  if (!grid.volume() || grid.x >> 31 || grid.y >> 16 || grid.z >> 16) {
    return "a grid is from (1, 1, 1) to (2^31 - 1, 65535, 65535), not " + text(grid);
  }
  if (!block.volume() || block.volume() > kernel.max_threads || block.z > 64) {
    return format("the kernel takes from 1 to %u threads, at most 64 of them along z, not ",
                  kernel.max_threads) +
           text(block);
  }
  if (kernel.required_block.x && block != kernel.required_block) {
    return "the kernel requires a block of " + text(kernel.required_block) + ", not " + text(block);
  }
  if (kernel.required_cluster.x && cluster != kernel.required_cluster) {
    return "the kernel requires a cluster of " + text(kernel.required_cluster) + ", not " +
           text(cluster);
  }
  const u32 largest =
      kernel.large_clusters_allowed ? b200::kLargestClusterSize : b200::kPortableClusterSize;
  if (!cluster.volume() || cluster.volume() > largest) {
    return format("the kernel's clusters have from 1 to %u blocks, not ", largest) + text(cluster);
  }
  if (grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z) {
    return "the grid " + text(grid) + " is not a multiple of the cluster " + text(cluster);
  }
  if (shared_bytes > kernel.max_dynamic_shared_bytes) {
    return format(
        "%u bytes of dynamic shared memory are more than the kernel's limit of %u, which "
        "cudaFuncAttributeMaxDynamicSharedMemorySize raises",
        shared_bytes, kernel.max_dynamic_shared_bytes);
  }
  return "";
}

bool perform(const Launch& launch, void** arguments) {
  const Kernel& kernel = launch.kernel;
  if (launch.grid.volume() > kMaxBlocks) {
    report({"unsupported", format("a grid of more than %lu blocks", kMaxBlocks)});
    return false;
  }
  for (const auto& [address, size] : kernel.parameters) {
    std::memcpy(reinterpret_cast<void*>(address), *arguments++, size);
  }
  set_host_blocks(emu_host.list_host_blocks());
  const Outcome outcome = run(launch, emu_host.seconds_per_launch);
  const LaunchRecord record{kernel.id,
                            launch.grid,
                            launch.block,
                            launch.cluster,
                            launch.dynamic_shared_bytes,
                            outcome.total,
                            outcome.busiest_sm,
                            outcome.first_block};
  emu_host.launched(&record);
  if (outcome.unwritten_store) report(*outcome.unwritten_store, kernel.id);
  if (outcome.fault) report(*outcome.fault, kernel.id);
  return !outcome.fault;
}

}  // namespace emu
