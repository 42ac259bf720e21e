// What the builtins need of the model. Each lane is a fibre that runs until it must meet others.
#pragma once

#include <stdint.h>

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// Those of the lane that is running.
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace model {

constexpr int kLanes = 64;

// An instruction that a wave executes as one. `run` gets the operands of each lane.
struct WaveInstruction {
  const char* name;
  void (*run)(void* const* operands);
};

int current_lane();

// Returns once all lanes of the wave have come to the same instruction, and it has run.
void execute(const WaveInstruction& instruction, void* operands);

// Returns once each wave of the workgroup has come to a barrier or ended.
void barrier();

void launch(dim3 grid, dim3 block, void (*kernel)(void*), void* arguments);

// Abandons the launch. The message gains the workgroup and the thread.
[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Fails unless the bytes belong to one tensor on the device.
void check_access(const char* kind, const char* start, uint32_t bytes);

}  // namespace model

// What went wrong in a launch, or null. Python clears it.
extern "C" const char* model_fault;
