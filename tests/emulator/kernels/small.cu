// What only Blackwell has and our kernels leave out, and small misdeeds. A case's settings are its
// grid, its block and its cluster, or 0 for none.
#include "probe.cuh"

#define ASM(...) asm volatile(__VA_ARGS__ : "memory")

__global__ void widen(const u8* in, u8* out) {
  u32* const halves = reinterpret_cast<u32*>(out);
  asm("{ .reg .b8 b; cvt.u8.u32 b, %1; cvt.rn.f16x2.e2m1x2 %0, b; }"
      : "=r"(halves[threadIdx.x])
      : "r"(threadIdx.x));
}

__global__ void narrow(const u8* in, u8* out) {
  const float2 pair = reinterpret_cast<const float2*>(in)[threadIdx.x];
  u32 codes;
  asm("{ .reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, %2, %1; cvt.u32.u8 %0, b; }"
      : "=r"(codes)
      : "f"(pair.x), "f"(pair.y));
  out[threadIdx.x] = codes;
}

// Block b loads 128 (b + 1) bytes.
__global__ void uneven(const u8* in, u8* out) {
  u32 sum = 0;
  for (u32 i = 0; i <= blockIdx.x; ++i)
    sum += reinterpret_cast<const u32*>(in)[32 * i + threadIdx.x];
  out[threadIdx.x] = sum;
}

// The first block waits for the last.
__global__ void flags(const u8*, u8* out) {
  volatile u8* const flag = out;
  if (blockIdx.x == gridDim.x - 1) flag[0] = 1;
  if (blockIdx.x != 0) return;
  while (flag[0] != 1) continue;
  flag[1] = 2;
}

// Lane 0 computes for long, while the others wait for it.
__global__ void straggler(const u8* in, u8* out) {
  u32 value = 0;
  for (int i = 0; i < (threadIdx.x ? 0 : 300'000); ++i) value = value * 3 + in[i % 32] + 1;
  out[threadIdx.x] = __shfl_sync(~0u, value, 0) | 1;
}

// Each lane but the last waits for the next.
__global__ void relay(const u8*, u8* out) {
  volatile u8* const flags = out;
  if (threadIdx.x < 31) {
    while (flags[threadIdx.x + 1] != 1) continue;
  }
  flags[threadIdx.x] = 1;
}

__global__ void busy(const u8*, u8* out) {
  while (true) ++*static_cast<volatile u8*>(out);
}

__global__ void unknown(const u8*, u8*) { ASM("pmevent 3;" : :); }

__global__ void trap(const u8*, u8*) {
  if (blockIdx.x == 2 && threadIdx.x == 40) __trap();
}

template <bool kFenced>
__global__ void store_in_bulk(const u8*, u8* out) {
  __shared__ __align__(16) u8 staged[32];
  staged[threadIdx.x] = threadIdx.x;
  if (kFenced) ASM("fence.proxy.async.shared::cta;" : :);
  __syncwarp();
  if (threadIdx.x) return;
  ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 32;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" : : "l"(out),
      "r"(u32(__cvta_generic_to_shared(staged))));
}

template <bool kSynced>
__global__ void exchange(const u8*, u8* out) {
  __shared__ u32 words[32];
  words[threadIdx.x] = threadIdx.x;  // written
  if (kSynced) __syncwarp();
  out[threadIdx.x] = words[threadIdx.x ^ 1];  // read
}

__global__ void scalars(u8* out, float scale, int64_t count, short step, bool on, const u8* none) {
  if (on && count == step && !none) out[threadIdx.x] = scale;
}

__global__ void follow_data(const u8* in, u8* out) {
  if (in[0] % 2) __syncthreads();
  out[threadIdx.x] = 0;
}

// What nothing has written passes through local memory, and may be replaced there.
template <bool kReplaced>
__global__ void spill(const u8* in, u8* out) {
  __shared__ volatile u8 unwritten[32];
  volatile u8 kept[32];
  kept[in[0]] = unwritten[threadIdx.x];
  if (kReplaced) kept[in[1]] = 7;
  out[threadIdx.x] = kept[in[2]];
}

__global__ void constant_expression(const u8*, u8* out) {
  u32 value;
  asm("or.b32 %0, %1, (1 << 6) | 128;" : "=r"(value) : "r"(threadIdx.x));
  out[threadIdx.x] = value;
}

__global__ void register_expression(const u8*, u8* out) {
  u32 value;
  asm("mov.u32 %0, %1 + 4;" : "=r"(value) : "r"(threadIdx.x));
  out[threadIdx.x] = value;
}

// Odd lanes wait for a phase that has completed, and even lanes for one that never does.
__global__ void two_phases(const u8*, u8* out) {
  __shared__ u64 barrier;
  const u32 address = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], 1;" : : "r"(address));
  __syncwarp();
  u32 completed;
  ASM("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
      : "=r"(completed) : "r"(address), "r"(threadIdx.x % 2));
  out[threadIdx.x] = completed;
}

// Each CTA sends a word to the next of its cluster.
__global__ void send_async(const u8*, u8* out) {
  __shared__ struct {
    u64 barrier;
    u32 word;
  } inbox;
  u32 here = __cvta_generic_to_shared(&inbox), there;
  ASM("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(here),
      "r"((blockIdx.x + 1) % gridDim.x));
  ASM("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 4;" : : "r"(
      here));
  ASM("barrier.cluster.arrive; barrier.cluster.wait;" : :);
  ASM("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0+8], %1, [%0];" : : "r"(
          there),
      "r"(blockIdx.x + 1));
  ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" : : "r"(here));
  out[blockIdx.x] = inbox.word;
}

void launch(const char* name, const int* settings, u8* in, u8* out) {
  const struct {
    const char* name;
    void (*kernel)(const u8*, u8*);
  } kernels[] = {
      {"widen", widen},
      {"narrow", narrow},
      {"uneven", uneven},
      {"flags", flags},
      {"straggler", straggler},
      {"relay", relay},
      {"busy", busy},
      {"unknown", unknown},
      {"trap", trap},
      {"fenced", store_in_bulk<true>},
      {"unfenced", store_in_bulk<false>},
      {"synced", exchange<true>},
      {"unsynced", exchange<false>},
      {"follow data", follow_data},
      {"spilled", spill<false>},
      {"spilled and replaced", spill<true>},
      {"constant expression", constant_expression},
      {"register expression", register_expression},
      {"two phases", two_phases},
      {"send async", send_async},
  };
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {u32(settings[2]), 1, 1};
  const cudaLaunchConfig_t config{u32(settings[0]), u32(settings[1]), 0,
                                  nullptr,          &cluster,         settings[2] > 0};
  if (!strcmp(name, "scalars")) scalars<<<1, 32>>>(out, 2, 3, 3, true, nullptr);
  for (const auto& entry : kernels) {
    if (!strcmp(name, entry.name)) cudaLaunchKernelEx(&config, entry.kernel, in, out);
  }
}
