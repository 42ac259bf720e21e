#pragma once

#include "launch.cuh"

namespace fp4 {

constexpr int kMaxSharedBytes = 227 * 1024;

// How many can run at once. A cluster cannot span two GPCs, so some SMs may stay idle.
template <class Kernel>
int max_active_clusters(Kernel* kernel, dim3 cluster, int threads, size_t shared_bytes) {
  const LaunchConfig config({cluster, threads, shared_bytes, cluster});
  int clusters = 0;
  check(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config));
  return clusters;
}

}  // namespace fp4
