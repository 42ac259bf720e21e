#pragma once

#include <cstddef>

namespace fp4 {

struct Buffer {
  char* address;
  size_t bytes;
};

// Device memory that the caller owns. Launches may use it in turn, but not at the same time.
struct Workspace {
  Buffer state;    // only launches write it, once its first 512 bytes have been set to zero
  Buffer scratch;  // may hold anything
};

struct WorkspaceBytes {
  size_t state, scratch;
};

}  // namespace fp4
