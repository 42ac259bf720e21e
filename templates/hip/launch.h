// The host's side of a call. Python has checked the tensors, and made their device current.

// In the order in which Python packs them.
struct Addresses {
  const void *a, *b, *b_scales;
  void* c;
};

struct Extent {
  int m, n, k;
};

// Returns null, or what went wrong. The arguments are scalars, so that they arrive in registers.
template <class Row, int M = 0, int N = 0, int K = 0>
const char* launch(const Addresses& at, const Extent& size) {
  const int64_t tiles = int64_t{ceil_div(size.m, Row::block_m)} * ceil_div(size.n, Row::block_n);
  if (tiles * Config<Row>::kThreads > UINT32_MAX) return "the tiles are too many for one launch";
  hipLaunchKernelGGL((gemm<Row, M, N, K>), dim3(tiles), dim3(Config<Row>::kThreads), 0, 0, at.a,
                     at.b, at.b_scales, at.c, size.m, size.n, size.k);
  const hipError_t status = hipGetLastError();
  return status == hipSuccess ? nullptr : hipGetErrorString(status);
}
