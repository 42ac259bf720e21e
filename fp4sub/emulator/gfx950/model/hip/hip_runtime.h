// Stands in for HIP's header and clang's builtins when a source is built for the host.
#pragma once

#include <stddef.h>

#include "../model.h"

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("lds")))

enum hipError_t { hipSuccess = 0, hipErrorLaunchFailure = 719 };

inline hipError_t hipGetLastError() { return model_fault ? hipErrorLaunchFailure : hipSuccess; }
inline const char* hipGetErrorString(hipError_t error) { return error ? model_fault : "no error"; }

template <class Kernel, class... Arguments>
void hipLaunchKernelGGL(Kernel kernel, dim3 grid, dim3 block, size_t /*dynamic LDS*/,
                        void* /*stream*/, Arguments... arguments) {
  auto call = [&] { kernel(arguments...); };
  model::launch(grid, block, [](void* bound) { (*static_cast<decltype(call)*>(bound))(); }, &call);
}

namespace model {
using u32x2 = uint32_t __attribute__((vector_size(8)));
using u32x4 = uint32_t __attribute__((vector_size(16)));
using i32x8 = int __attribute__((vector_size(32)));
using f32x4 = float __attribute__((vector_size(16)));
using bf16x2 = __bf16 __attribute__((vector_size(4)));
}  // namespace model

struct __amdgpu_buffer_rsrc_t {
  char* start;
  uint32_t bytes;
};

// builtins.cpp has these.
__amdgpu_buffer_rsrc_t __builtin_amdgcn_make_buffer_rsrc(void* start, short stride, int bytes,
                                                         int flags);
uint32_t __builtin_amdgcn_raw_buffer_load_b32(__amdgpu_buffer_rsrc_t, int offset, int base, int);
model::u32x4 __builtin_amdgcn_raw_buffer_load_b128(__amdgpu_buffer_rsrc_t, int offset, int base,
                                                   int);
void __builtin_amdgcn_raw_buffer_store_b64(model::u32x2, __amdgpu_buffer_rsrc_t, int offset,
                                           int base, int);
int __builtin_amdgcn_readfirstlane(int value);
int __builtin_amdgcn_mov_dpp(int value, int control, int rows, int banks, bool);
uint32_t __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(uint32_t old, model::bf16x2 pair, float scale,
                                                   int byte);
model::f32x4 __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
    const model::i32x8& a, const model::i32x8& b, model::f32x4 accumulators, int a_format,
    int b_format, int a_byte, int a_scales, int b_byte, int b_scales);
void __builtin_amdgcn_wave_barrier();

inline void __builtin_amdgcn_s_barrier() { model::barrier(); }
inline void __syncthreads() { model::barrier(); }

// The model does everything in program order.
inline void __builtin_amdgcn_fence(int /*order*/, const char* /*scope*/) {}
inline void __builtin_amdgcn_sched_barrier(int /*mask*/) {}
