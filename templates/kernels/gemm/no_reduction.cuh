#pragma once

#include "arguments.cuh"
#include "fragment.cuh"

namespace fp4 {

// The reduction of tiles that are whole along k. For each tile, an epilogue warp calls `begin`; if
// that is true, `send` for each fragment and then `wait`; `collect` for those it `owns`; and `end`.
template <class K>
struct NoReduction {
  using Workspace = NoWorkspace;

  struct Storage {
    DEVICE void init(int) {}
  };

  template <class Shared>
  DEVICE NoReduction(const Arguments<K>&, Shared&, int) {}

  DEVICE bool begin(const Tile&, int) { return false; }
  DEVICE void send(int, const Fragment&, int) {}
  DEVICE void wait() {}
  DEVICE bool owns(int) const { return true; }
  DEVICE void collect(int, Fragment&, int) const {}
  DEVICE void end() {}
  DEVICE void tail() {}
};

}  // namespace fp4
