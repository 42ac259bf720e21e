// How the stand-in libcudart returns an error.
#pragma once

#include <driver_types.h>

#include "../device.h"

namespace emu {

inline thread_local cudaError_t last_error = cudaSuccess;

inline cudaError_t remember(cudaError_t error) { return last_error = error; }

// Keeps the reason, which the real API does not give, for the report of whatever fails next.
inline cudaError_t reject(const std::string& reason) {
  report({kRejected, reason});
  return remember(cudaErrorInvalidValue);
}

}  // namespace emu
