#pragma once

#include <cstdint>

namespace fp4 {

#define HOST_DEVICE __host__ __device__ __forceinline__

HOST_DEVICE constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
HOST_DEVICE constexpr int round_up(int a, int b) { return ceil_div(a, b) * b; }

template <class T>
HOST_DEVICE constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
HOST_DEVICE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

}  // namespace fp4
