#pragma once

#include "barrier.cuh"

namespace fp4 {

// A position in a ring of buffers. It lives across tiles, so phases carry over whatever k is.
template <int Size>
struct Ring {
  int slot = 0;
  int phase = 0;

  DEVICE void advance() {
    if (++slot == Size) {
      slot = 0;
      phase ^= 1;
    }
  }

  DEVICE void wait_full(Barrier (&full)[Size]) const { full[slot].wait(phase); }

  // On the first pass through the ring, this returns at once.
  DEVICE void wait_empty(Barrier (&empty)[Size]) const { empty[slot].wait(phase ^ 1); }
};

template <int Size>
DEVICE void init_all(Barrier (&barriers)[Size], int arrivals) {
  for (Barrier& barrier : barriers) barrier.init(arrivals);
}

}  // namespace fp4
