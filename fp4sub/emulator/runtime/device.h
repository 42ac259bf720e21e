// The emulated GPU as its two users see it: the stand-in CUDA API, and device.py.
#pragma once

#include "scheduler.h"

namespace emu {

struct LaunchRecord {
  int kernel;
  Dim3 grid, block, cluster;
  u32 dynamic_shared_bytes;
  Work total, busiest_sm, first_block;
};

// Filled in by device.py, which mirrors this layout.
struct Host {
  const char* (*translate)(int module, const char* kernel);  // null if it is refused
  void* (*locate)(int module, const char* variable);
  void (*report)(const char* kind, const char* message, int kernel, int instruction,
                 const Dim3* block, int warp);
  void (*launched)(const LaunchRecord*);
  const Allocation* (*list_host_blocks)();  // for `set_host_blocks`

  int loading_module;
  Schedule schedule;
  u64 seed;
  double seconds_per_launch;
  bool allocates_garbage;
  bool has_faulted;  // as on a GPU, nothing runs after a fault
  int last_error;    // a cudaError_t
};

extern "C" Host emu_host;

// The kind of a report about a call that returned an error. The program may well handle that.
constexpr const char* kRejected = "rejected";

void report(const Fault& fault, int kernel = -1);

// What is wrong with a launch's sizes, or nothing.
std::string check_launch(const Launch& launch);

// Returns false if the launch faulted.
bool perform(const Launch& launch, void** arguments);

}  // namespace emu
