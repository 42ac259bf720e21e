#pragma once

#include "context.cuh"

namespace fp4 {

struct LaunchShape {
  dim3 grid;
  int threads;
  size_t shared_bytes = 0;
  dim3 cluster = 1;
  bool cooperative = false;  // all CTAs are then resident together, and may wait for each other
};

class LaunchConfig : public cudaLaunchConfig_t {
 public:
  explicit LaunchConfig(const LaunchShape& shape)
      : cudaLaunchConfig_t{shape.grid, dim3(shape.threads), shape.shared_bytes} {
    attrs = attributes_;
    const auto [x, y, z] = shape.cluster;
    // Single CTAs are not launched as clusters, which is slower.
    if (x * y * z > 1) add(cudaLaunchAttributeClusterDimension).clusterDim = {x, y, z};
    if (shape.cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  }

 private:
  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes_[numAttrs].id = id;
    return attributes_[numAttrs++].val;
  }

  cudaLaunchAttribute attributes_[2];
};

template <class... Arguments>
void launch_kernel(void (*kernel)(Arguments...), const LaunchShape& shape, const Context& context,
                   const Arguments&... arguments) {
  LaunchConfig config(shape);
#ifdef FP4_STREAMS
  config.stream = context.stream;
#endif
  void* pointers[] = {const_cast<Arguments*>(&arguments)...};
  check(cudaLaunchKernelExC(&config, reinterpret_cast<void*>(kernel), pointers));
}

}  // namespace fp4
