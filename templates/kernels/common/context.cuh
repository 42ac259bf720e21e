#pragma once

#include <cuda_runtime.h>

#include "problem.cuh"
#include "workspace.cuh"

// What a caller gives a launcher. Host code throws a message, and `launch` hands it back.

namespace fp4 {

// In the order in which Python packs it.
struct Context {
  int device;
  Workspace workspace;
#ifdef FP4_STREAMS
  cudaStream_t stream;
#endif
};

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw cudaGetErrorString(status);
}

template <int Bytes = 16, class T>
T* aligned(T* address) {
  if (reinterpret_cast<uintptr_t>(address) % Bytes)
    throw Bytes == 32 ? "a and b must be aligned to 32 bytes"
                      : "tensors must be aligned to 16 bytes";
  return address;
}

// Returns null, or what went wrong. A launcher keeps only what follows from sizes, to save time.
template <class Launcher>
const char* launch(const void* addresses, const Extent* extents, int count,
                   const Context& context) {
  thread_local Launcher launcher;
  const char* error = nullptr;
  int previous = context.device;
  try {
    check(cudaGetDevice(&previous));
    if (previous != context.device) check(cudaSetDevice(context.device));
    launcher.run(addresses, extents, count, context);
  } catch (const char* message) {
    error = message;
  }
  if (previous != context.device) cudaSetDevice(previous);
  return error;
}

}  // namespace fp4
