// How the stand-in libcudart returns an error.
#pragma once

#include <driver_types.h>

#include "../device.h"

namespace emu {

inline cudaError_t remember(cudaError_t error) {
  emu_host.last_error = error;
  return error;
}

// Keeps the reason, which the real API does not give, for the report of whatever fails next.
inline cudaError_t reject(const std::string& reason) {
  report({kRejected, reason});
  return remember(cudaErrorInvalidValue);
}

}  // namespace emu
