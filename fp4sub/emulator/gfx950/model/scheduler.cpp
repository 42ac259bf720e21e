// Runs one workgroup at a time, and each wave as far as it can go alone. Alternate workgroups run
// their waves and lanes backwards, so a missing barrier gives wrong values in one of the orders.

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "model.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

extern "C" {
const char* model_fault;

// Python sets this. It lists the live tensors, and ends the list with an empty one.
struct Extent {
  const char *start, *end;
  uint64_t on_host;
};
const Extent* (*model_list_tensors)();

// The linker marks where the __shared__ variables lie.
extern char __start_lds[] __attribute__((weak, visibility("hidden")));
extern char __stop_lds[] __attribute__((weak, visibility("hidden")));
}

namespace model {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kStackBytes = 128 * 1024 + 320;  // the odd part spreads the stacks over the caches

const WaveInstruction kBarrier{"s_barrier", nullptr}, kEnd{"the end of the kernel", nullptr};

struct Lane {
  dim3 index;
  bool started;
  const WaveInstruction* waits_at;
  jmp_buf context;  // swapcontext would make a system call at every switch
};

Lane lanes[kMaxThreads];
void* operands[kMaxThreads];
alignas(64) char stacks[kMaxThreads][kStackBytes];
int running;
jmp_buf scheduler, abandon;

void (*kernel)(void*);
void* arguments;
const Extent* tensors;

void wait_at(const WaveInstruction& instruction) {
  lanes[running].waits_at = &instruction;
  if (!_setjmp(lanes[running].context)) _longjmp(scheduler, 1);
}

void serve_workgroups() {
  for (;;) {
    kernel(arguments);
    wait_at(kEnd);
  }
}

void resume(int thread) {
  running = thread;
  Lane& lane = lanes[thread];
  threadIdx = lane.index;
  if (_setjmp(scheduler)) return;
  if (lane.started) _longjmp(lane.context, 1);
  lane.started = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {stacks[thread], 0, kStackBytes};
  makecontext(&start, serve_workgroups, 0);
  setcontext(&start);
}

// Returns whether the wave has ended. If not, it is at a barrier.
bool run_wave(int first, bool backwards) {
  for (;;) {
    for (int i = 0; i < kLanes; ++i) resume(first + (backwards ? kLanes - 1 - i : i));
    const WaveInstruction* instruction = lanes[first].waits_at;
    for (int i = 1; i < kLanes; ++i) {
      if (const Lane& lane = lanes[first + i]; lane.waits_at != instruction) {
        threadIdx = lane.index;
        fail("lane %d came to %s and lane 0 to %s, but the model needs the whole wave", i,
             lane.waits_at->name, instruction->name);
      }
    }
    if (!instruction->run) return instruction == &kEnd;
    instruction->run(operands + first);
  }
}

void run_workgroup(int waves, bool backwards) {
  if (__start_lds) memset(__start_lds, 0xFF, __stop_lds - __start_lds);  // NaN, as float or scale
  bool ended[kMaxThreads / kLanes] = {};
  for (int left = waves; left > 0;) {
    for (int i = 0; i < waves; ++i) {
      const int wave = backwards ? waves - 1 - i : i;
      if (ended[wave]) continue;
      ended[wave] = run_wave(wave * kLanes, backwards);
      left -= ended[wave];
    }
  }
}

uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

dim3 position(uint64_t index, dim3 size) {
  return dim3(index % size.x, index / size.x % size.y, index / size.x / size.y);
}

}  // namespace

int current_lane() { return running % kLanes; }

void execute(const WaveInstruction& instruction, void* own_operands) {
  operands[running] = own_operands;
  wait_at(instruction);
}

void barrier() { wait_at(kBarrier); }

void launch(dim3 grid, dim3 block, void (*function)(void*), void* function_arguments) {
  const uint64_t threads = volume(block);
  if (!volume(grid) || !threads || threads > kMaxThreads || threads % kLanes) {
    model_fault = "a launch needs at least one workgroup, of 1 to 16 whole waves";
    return;
  }
  gridDim = grid;
  blockDim = block;
  kernel = function;
  arguments = function_arguments;
  tensors = model_list_tensors();
  for (uint64_t i = 0; i < threads; ++i) lanes[i] = {position(i, block)};
  if (_setjmp(abandon)) return;
  for (uint64_t i = 0; i < volume(grid); ++i) {
    blockIdx = position(i, grid);
    run_workgroup(threads / kLanes, i % 2);
  }
}

void fail(const char* format, ...) {
  static char message[512];
  const int length =
      snprintf(message, sizeof message, "in workgroup %u, thread %u: ", blockIdx.x, threadIdx.x);
  va_list values;
  va_start(values, format);
  vsnprintf(message + length, sizeof message - length, format, values);
  va_end(values);
  model_fault = message;
  _longjmp(abandon, 1);
}

void check_access(const char* kind, const char* start, uint32_t bytes) {
  for (const Extent* tensor = tensors; tensor->end; ++tensor) {
    if (start < tensor->start || tensor->end < start + bytes) continue;
    if (!tensor->on_host) return;
    fail("the kernel %s a CPU tensor, which a GPU cannot reach",
         strstr(kind, "load") ? "reads" : "writes to");
  }
  fail("a %s reaches outside its tensor", kind);
}

}  // namespace model
