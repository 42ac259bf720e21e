// Makes torch's CPU tensors the emulator's global memory, each with its exact bounds.
#include <c10/core/Allocator.h>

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

}  // namespace

extern "C" void emu_adopt_tensors() { c10::SetAllocator(c10::kCPU, new GlobalAllocator, 1); }
