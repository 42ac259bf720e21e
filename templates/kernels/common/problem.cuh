#pragma once

#include <cstdint>

namespace fp4 {

struct Extent {
  int m, n, k;
};

// One group's addresses, in the order in which Python packs them.
template <int Products>
struct Addresses {
  const void* a;
  const void* b[Products];
  uint16_t* c;
  const void* sfa;
  const void* sfb[Products];
};

}  // namespace fp4
