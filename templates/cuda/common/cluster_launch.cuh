// A launch in clusters. Single CTAs are not launched as clusters, which is slower.

constexpr int kMaxSharedBytes = 227 * 1024;

class ClusterLaunch {
 public:
  ClusterLaunch(dim3 grid, dim3 cluster, int threads, size_t shared_bytes)
      : config_{grid, dim3(threads), shared_bytes} {
    cluster_.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    config_.attrs = &cluster_, config_.numAttrs = cluster.x * cluster.y * cluster.z > 1;
  }

  template <class Argument>
  void start(void (*kernel)(Argument), const Argument& argument) const {
    void* arguments[] = {const_cast<Argument*>(&argument)};
    check(cudaLaunchKernelExC(&config_, reinterpret_cast<void*>(kernel), arguments));
  }

  // How many can run at once. A cluster cannot span two GPCs, so some SMs may stay idle.
  template <class Argument>
  int max_clusters(void (*kernel)(Argument)) const {
    int clusters = 0;
    check(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config_));
    return clusters;
  }

 private:
  cudaLaunchConfig_t config_;
  cudaLaunchAttribute cluster_{cudaLaunchAttributeClusterDimension};
};
