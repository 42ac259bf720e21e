// Runs a launch to its end or to its first fault.
#pragma once

#include "machine.h"

namespace emu {

struct Outcome {
  std::optional<Fault> fault;
  std::optional<Fault> unwritten_store;  // a fault only if the bytes are part of an output
  Work total, busiest_sm, first_block;
};

u32 blocks_per_sm(u32 threads, u32 shared_bytes);
u32 resident_clusters(const Launch& launch);

Outcome run(const Launch& launch, double seconds_allowed);

}  // namespace emu
