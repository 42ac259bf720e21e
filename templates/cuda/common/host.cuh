// Host code throws a message, and a launcher hands it to Python.

#include <cuda_runtime.h>

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw cudaGetErrorString(status);
}

template <class T>
T* aligned(T* address) {
  if (reinterpret_cast<uintptr_t>(address) % 16) throw "tensors must be aligned to 16 bytes";
  return address;
}

// Runs `launch` with `device` current. Returns null, or what went wrong.
template <class Launch>
const char* on_device(int device, Launch launch) {
  const char* error = nullptr;
  int previous = device;
  try {
    check(cudaGetDevice(&previous));
    if (previous != device) check(cudaSetDevice(device));
    launch();
  } catch (const char* message) {
    error = message;
  }
  if (previous != device) cudaSetDevice(previous);
  return error;
}
