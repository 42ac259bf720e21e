// Makes torch's CPU tensors the emulator's global memory, each with its exact bounds.
#include <ATen/core/Tensor.h>
#include <ATen/ops/to_native.h>
#include <c10/core/Allocator.h>
#include <torch/library.h>

#include "../device.h"

namespace {

struct GlobalAllocator final : c10::Allocator {
  static void release(void* block) { emu::free_global(block); }

  c10::DataPtr allocate(size_t size) override {
    void* block = size ? emu::allocate_global(size, emu::emu_host.allocates_garbage) : nullptr;
    TORCH_CHECK(block || !size, "the emulator allocates at most 4 GiB at once, not ", size,
                " bytes");
    return {block, block, release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }
};

// Host code's `.to(kCUDA)` reads `.to(kCPU)` here, which torch would answer with the tensor itself.
// It must copy a CPU tensor, and one that `from_blob` laid over the host's memory.
bool is_on_host(const at::Tensor& tensor) {
  if (!tensor.numel()) return false;
  const auto address = reinterpret_cast<emu::u64>(tensor.const_data_ptr());
  emu::set_host_blocks(emu::emu_host.list_host_blocks());
  return emu::host_block(address).size || !emu::nearest_allocation(address).holds(address, 0);
}

using std::optional;

at::Tensor to_device(const at::Tensor& self, at::Device device, at::ScalarType dtype,
                     bool non_blocking, bool copy, optional<at::MemoryFormat> format) {
  return at::native::to(self, device, dtype, non_blocking, copy || is_on_host(self), format);
}

at::Tensor to_options(const at::Tensor& self, optional<at::ScalarType> dtype,
                      optional<at::Layout> layout, optional<at::Device> device, optional<bool> pin,
                      bool non_blocking, bool copy, optional<at::MemoryFormat> format) {
  copy = copy || (device && is_on_host(self));
  return at::native::to(self, dtype, layout, device, pin, non_blocking, copy, format);
}

at::Tensor to_other(const at::Tensor& self, const at::Tensor& other, bool non_blocking, bool copy,
                    optional<at::MemoryFormat> format) {
  copy = copy || (is_on_host(self) && !is_on_host(other));
  return at::native::to(self, other, non_blocking, copy, format);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, CPU, library) {
  library.impl("to.device", to_device);
  library.impl("to.dtype_layout", to_options);
  library.impl("to.other", to_other);
}

extern "C" void emu_adopt_tensors() { c10::SetAllocator(c10::kCPU, new GlobalAllocator, 1); }
