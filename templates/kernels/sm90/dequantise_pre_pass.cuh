#pragma once

#include "../common/launch.cuh"
#include "token_copy.cuh"

// Pre-pass dequantisation. With many tokens, it pays to write the copy in a launch of its own.

namespace fp4::sm90 {

constexpr int kPrePassWarps = 4;

template <int Products, int Groups>
struct PrePassArguments {
  Addresses<Products> addresses[Groups];
  Extent extents[Groups];
  uint4* copies[Groups];
};

template <class Format, int Products, int Groups>
__global__ void __launch_bounds__(kPrePassWarps* kWarpSize)
    dequantise(const __grid_constant__ PrePassArguments<Products, Groups> arguments) {
  __shared__ Staging staging[kPrePassWarps];
  const int group = Groups > 1 ? blockIdx.y : 0, warp = warp_index();
  write_token_copy<Format, 1>(arguments.copies[group], arguments.addresses[group],
                              arguments.extents[group], blockIdx.x * kPrePassWarps + warp,
                              gridDim.x * kPrePassWarps, staging[warp]);
}

template <class K>
struct PrePassDequantiser : CopyingDequantiser {
  // Launches the pre-pass, and points the GEMM's arguments at its result.
  void bind(Arguments<K>& arguments, Context context) {
    const Schedule<K>& schedule = arguments.schedule;
    PrePassArguments<K::kProducts, K::max_groups> pre_pass;
    int fragments = 0;
    for (int group = 0; group < schedule.groups; ++group) {
      Addresses<K::kProducts>& at = arguments.addresses[group];
      const Extent& extent = schedule.extent(group);
      aligned(at.a);
      aligned(at.sfa);
      pre_pass.addresses[group] = at;
      pre_pass.extents[group] = extent;
      pre_pass.copies[group] = carve<uint4>(context.workspace.scratch, token_copy_units(extent));
      at.a = pre_pass.copies[group];
      fragments = larger(fragments, packed_fragments(extent));
    }
    const dim3 grid(ceil_div(fragments, kPrePassWarps), schedule.groups);
    const auto kernel = dequantise<typename K::Format, K::kProducts, K::max_groups>;
    launch_kernel(kernel, {grid, kPrePassWarps * kWarpSize}, context, pre_pass);
  }
};

}  // namespace fp4::sm90
