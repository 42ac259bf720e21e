// What hipcc supplies besides HIP's headers, for a clang that has no ROCm beside it.

#define __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

#include <stddef.h>

#include <cmath>

// threadIdx and blockIdx read these. As calls, they would distort the registers that are reported.
#define INDEX(name, builtin)                                                               \
  extern "C" __device__ inline __attribute__((always_inline)) size_t name(unsigned axis) { \
    return axis == 0 ? builtin##_x() : axis == 1 ? builtin##_y() : builtin##_z();          \
  }
INDEX(__ockl_get_local_id, __builtin_amdgcn_workitem_id)
INDEX(__ockl_get_group_id, __builtin_amdgcn_workgroup_id)
INDEX(__ockl_get_local_size, __builtin_amdgcn_workgroup_size)
#undef INDEX
