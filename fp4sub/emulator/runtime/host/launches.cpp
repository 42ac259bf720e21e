// The part of libcudart that registers and launches kernels.
// Everything under host/ is linked into each extension, so that no real CUDA library can take over.
#include <cuda_runtime_api.h>

#include <map>
#include <memory>

#include "errors.h"

using namespace emu;

namespace {

struct Function {
  const char* name;
  std::unique_ptr<Kernel> kernel;  // translated at first use
};

struct Module {
  int number = emu_host.loading_module;
  std::map<const void*, Function> functions;
  std::map<const void*, const char*> variables;
};

Module& this_module() {
  static Module module;
  return module;
}

Kernel* find_kernel(const void* stub) {
  const auto found = this_module().functions.find(stub);
  if (found == this_module().functions.end()) {
    report({"launch", "the function is not a kernel of this extension"});
    return nullptr;
  }
  auto& [name, kernel] = found->second;
  if (const char* listing = kernel ? nullptr : emu_host.translate(this_module().number, name)) {
    kernel = std::make_unique<Kernel>(listing);
  }
  return kernel.get();
}

Dim3 convert(dim3 size) { return {size.x, size.y, size.z}; }

Launch describe(const Kernel& kernel, const cudaLaunchConfig_t& config) {
  bool clustered = kernel.required_cluster.x;
  Dim3 cluster = clustered ? kernel.required_cluster : Dim3{};
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    if (config.attrs[i].id != cudaLaunchAttributeClusterDimension) continue;
    const auto& size = config.attrs[i].val.clusterDim;
    cluster = {size.x, size.y, size.z}, clustered = true;
  }
  const u32 shared_bytes = std::min<size_t>(config.dynamicSmemBytes, UINT32_MAX);
  return {kernel,
          convert(config.gridDim),
          convert(config.blockDim),
          cluster,
          clustered,
          shared_bytes,
          emu_host.schedule,
          emu_host.seed};
}

char* find_variable(const void* symbol) {
  const auto found = this_module().variables.find(symbol);
  if (found == this_module().variables.end()) return nullptr;
  return static_cast<char*>(emu_host.locate(this_module().number, found->second));
}

thread_local cudaLaunchConfig_t pushed;  // by <<<...>>>

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) { return reinterpret_cast<void**>(&this_module()); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  this_module().functions[stub].name = name;
}

void __cudaRegisterVar(void**, char* symbol, char*, const char* name, int, size_t, int, int) {
  this_module().variables[symbol] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, cudaStream_t stream) {
  pushed = {grid, block, bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* bytes,
                                       cudaStream_t* stream) {
  *grid = pushed.gridDim;
  *block = pushed.blockDim;
  *bytes = pushed.dynamicSmemBytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

// Many programs ignore what a launch returns, so a refused launch is a fault.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  if (emu_host.has_faulted) return remember(cudaErrorLaunchFailure);
  const Kernel* kernel = find_kernel(stub);
  if (!kernel) return remember(cudaErrorInvalidDeviceFunction);
  const Launch launch = describe(*kernel, *config);
  if (const std::string problem = check_launch(launch); !problem.empty()) {
    report({"launch", problem}, kernel->id);
    return remember(cudaErrorInvalidConfiguration);
  }
  return perform(launch, arguments) ? cudaSuccess : remember(cudaErrorLaunchFailure);
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, bytes, stream};
  return cudaLaunchKernelExC(&config, stub, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                                        size_t bytes, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, bytes, stream);
}

cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* stub) {
  *handle = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t handle, dim3 grid, dim3 block, void** arguments,
                               size_t bytes, cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, bytes, stream);
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  Kernel* kernel = find_kernel(stub);
  if (!kernel) return remember(cudaErrorInvalidDeviceFunction);
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
    kernel->large_clusters_allowed = value;
  } else if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
    const u32 room = b200::kSharedBytesPerBlock - kernel->static_shared_bytes;
    if (u32(value) > room) {
      return reject(format("cudaFuncSetAttribute: %u bytes of dynamic shared memory fit, not %d",
                           room, value));
    }
    kernel->max_dynamic_shared_bytes = value;
  }
  return cudaSuccess;
}

// Registers are not counted, nor the way a real GPU groups its SMs.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t bytes,
                                                                   unsigned) {
  const Kernel* kernel = find_kernel(stub);
  if (!kernel) return remember(cudaErrorInvalidDeviceFunction);
  if (threads < 1) return reject("a block needs at least one thread");
  *blocks = blocks_per_sm(threads, kernel->dynamic_shared_offset + bytes);
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* stub,
                                           const cudaLaunchConfig_t* config) {
  const Kernel* kernel = find_kernel(stub);
  if (!kernel) return remember(cudaErrorInvalidDeviceFunction);
  const Launch launch = describe(*kernel, *config);
  if (const std::string problem = check_launch(launch); !problem.empty()) {
    return reject("cudaOccupancyMaxActiveClusters: " + problem);
  }
  *clusters = resident_clusters(launch);
  return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  *address = find_variable(symbol);
  return *address ? cudaSuccess : remember(cudaErrorInvalidSymbol);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind) {
  char* const to = find_variable(symbol);
  if (!to) return remember(cudaErrorInvalidSymbol);
  return cudaMemcpy(to + offset, from, size, cudaMemcpyHostToDevice);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpyToSymbol(symbol, from, size, offset, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind) {
  const char* const from = find_variable(symbol);
  if (!from) return remember(cudaErrorInvalidSymbol);
  return cudaMemcpy(to, from + offset, size, cudaMemcpyDeviceToHost);
}

}  // extern "C"
