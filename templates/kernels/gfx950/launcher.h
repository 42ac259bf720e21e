#pragma once

#include "../common/problem.cuh"
#include "../common/workspace.cuh"
#include "gemm.h"

// The host's side of a call. Python has checked the tensors, and made their device current.

namespace fp4::gfx950 {

// In the order in which Python packs it.
struct Context {
  int device;
  Workspace workspace;
#ifdef FP4_STREAMS
  hipStream_t stream;
#endif
};

template <class Row>
struct Launcher {
  using K = Config<Row>;

  static constexpr int kSharedBytes = sizeof(Shared<K>);

  static WorkspaceBytes workspace_bytes(const Extent*, int) { return {}; }

  // Returns null, or what went wrong. The arguments are scalars, so that they arrive in registers.
  template <int FixedM = 0, int FixedN = 0, int FixedK = 0>
  static const char* run(const void* addresses, const Extent& size, const Context& context) {
    const auto& at = *static_cast<const Addresses<1>*>(addresses);
    const int64_t tiles = int64_t{ceil_div(size.m, K::block_m)} * ceil_div(size.n, K::block_n);
    if (tiles * K::kThreads > UINT32_MAX) return "the tiles need more than a launch's 2^32 threads";
    const auto kernel = gemm<Row, FixedM, FixedN, FixedK>;
#ifdef FP4_STREAMS
    hipLaunchKernelGGL(kernel, dim3(tiles), dim3(K::kThreads), 0, context.stream, at.a, at.b[0],
                       at.sfb[0], at.c, size.m, size.n, size.k);
#else
    hipLaunchKernelGGL(kernel, dim3(tiles), dim3(K::kThreads), 0, 0, at.a, at.b[0], at.sfb[0], at.c,
                       size.m, size.n, size.k);
#endif
    const hipError_t status = hipGetLastError();
    return status == hipSuccess ? nullptr : hipGetErrorString(status);
  }
};

}  // namespace fp4::gfx950
