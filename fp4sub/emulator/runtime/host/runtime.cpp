// The rest of libcudart: errors, the device and its memory. No call is asynchronous.
#include <cuda_runtime_api.h>

#include <utility>

#include "errors.h"

using namespace emu;

namespace {

cudaError_t check_range(const void* address, size_t size, const char* call) {
  try {
    if (size) find_allocation(reinterpret_cast<u64>(address), size);
    return cudaSuccess;
  } catch (const Fault& fault) {
    report({fault.kind, call + (": " + fault.message)});
    return remember(cudaErrorInvalidValue);
  }
}

// To C++, a tensor in emulated memory is on device -1.
cudaError_t check_device(int device) {
  return device == 0 || device == -1 ? cudaSuccess : remember(cudaErrorInvalidDevice);
}

cudaError_t answer(int* result, int value, int device = 0) {
  *result = value;
  return check_device(device);
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() {
  return cudaError_t(std::exchange(emu_host.last_error, cudaSuccess));
}
cudaError_t cudaPeekAtLastError() { return cudaError_t(emu_host.last_error); }
const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorInvalidValue:
      return "invalid argument";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    default:
      return "unspecified launch failure";
  }
}

cudaError_t cudaDeviceSynchronize() {
  return emu_host.has_faulted ? remember(cudaErrorLaunchFailure) : cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }

cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int* device) { return answer(device, 0); }
cudaError_t cudaSetDevice(int device) { return check_device(device); }
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return cudaSuccess; }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"NVIDIA B200"};
  properties->major = 10;
  properties->multiProcessorCount = b200::kSms;
  properties->warpSize = kWarpSize;
  properties->maxThreadsPerBlock = b200::kThreadsPerBlock;
  properties->maxThreadsPerMultiProcessor = b200::kThreadsPerSm;
  properties->sharedMemPerBlock = b200::kDefaultSharedBytes;
  properties->sharedMemPerBlockOptin = b200::kSharedBytesPerBlock;
  properties->sharedMemPerMultiprocessor = b200::kSharedBytesPerSm;
  return check_device(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  constexpr std::pair<cudaDeviceAttr, int> kAttributes[] = {
      {cudaDevAttrComputeCapabilityMajor, 10},
      {cudaDevAttrComputeCapabilityMinor, 0},
      {cudaDevAttrMultiProcessorCount, b200::kSms},
      {cudaDevAttrWarpSize, kWarpSize},
      {cudaDevAttrMaxThreadsPerBlock, b200::kThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, b200::kThreadsPerSm},
      {cudaDevAttrMaxSharedMemoryPerBlock, b200::kDefaultSharedBytes},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, b200::kSharedBytesPerBlock},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, b200::kSharedBytesPerSm},
      {cudaDevAttrClusterLaunch, 1},
      {cudaDevAttrCooperativeLaunch, 1},
  };
  for (const auto& [known, amount] : kAttributes) {
    if (known == attribute) return answer(value, amount, device);
  }
  report({"unsupported", format("cudaDeviceGetAttribute of attribute %d", attribute)});
  return remember(cudaErrorInvalidValue);
}

cudaError_t cudaMalloc(void** block, size_t size) {
  *block = allocate_global(size, true);
  return *block ? cudaSuccess : remember(cudaErrorMemoryAllocation);
}
cudaError_t cudaMallocAsync(void** block, size_t size, cudaStream_t) {
  return cudaMalloc(block, size);
}
cudaError_t cudaMallocHost(void** block, size_t size) { return cudaMalloc(block, size); }
cudaError_t cudaHostAlloc(void** block, size_t size, unsigned) { return cudaMalloc(block, size); }

cudaError_t cudaFree(void* block) {
  return !block || free_global(block) ? cudaSuccess : reject("cudaFree of what is not allocated");
}
cudaError_t cudaFreeAsync(void* block, cudaStream_t) { return cudaFree(block); }
cudaError_t cudaFreeHost(void* block) { return cudaFree(block); }

cudaError_t cudaMemset(void* to, int byte, size_t size) {
  if (const cudaError_t error = check_range(to, size, "cudaMemset")) return error;
  std::memset(to, byte, size);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t) {
  return cudaMemset(to, byte, size);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  const bool within = kind == cudaMemcpyDeviceToDevice;
  if (within || kind == cudaMemcpyHostToDevice) {
    if (const cudaError_t error = check_range(to, size, "cudaMemcpy")) return error;
  }
  if (within || kind == cudaMemcpyDeviceToHost) {
    if (const cudaError_t error = check_range(from, size, "cudaMemcpy")) return error;
  }
  std::memmove(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t) {
  return cudaMemcpy(to, from, size, kind);
}

}  // extern "C"
