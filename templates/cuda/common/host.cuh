// What Python passes to a launcher. Host code throws a message, and the launcher hands it back.

#include <cuda_runtime.h>

struct Extent {
  int m, n, k;
};

// One group's addresses, in the order in which Python packs them.
template <int Products>
struct Addresses {
  const void *a, *b[Products];
  uint16_t* c;
  const void *sfa, *sfb[Products];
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
