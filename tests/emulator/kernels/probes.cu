// What Hopper and Blackwell have in common, beyond arithmetic. probes.py has the cases.
#include <cudaTypedefs.h>

#include "probe.cuh"

#define ASM(...) asm volatile(__VA_ARGS__ : "memory")

constexpr int kShared = 8192;

__device__ u32 shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ u32 in_cta(u32 address, u32 rank) {
  ASM("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ void sync_cluster() {
  ASM("barrier.cluster.arrive.release.aligned; barrier.cluster.wait.acquire.aligned;" : :);
}

__device__ void expect(u32 barrier, u32 bytes) {
  ASM("mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [%0], %1;" : : "r"(barrier),
      "r"(bytes));
}

// Gives up in the end, so that a wrong byte count cannot hang a GPU.
__device__ void wait(u32 barrier, u32 parity) {
  for (u32 tries = 0, done = 0; !done; ++tries) {
    if (tries == 1 << 20) __trap();
    ASM("{ .reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;"
        "selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier),
        "r"(parity));
  }
  ASM("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 p, [%0], %1; }" : : "r"(
          barrier),
      "r"(parity));
}

// Every probe starts from known shared memory and one mbarrier, and ends by dumping the former.
struct Block {
  u8* memory;
  u32 address, barrier;

  __device__ explicit Block(u32 arrivals) {
    extern __shared__ __align__(1024) u8 dynamic[];
    memory = dynamic, address = shared(dynamic), barrier = address + kShared;
    for (int i = threadIdx.x; i < kShared; i += blockDim.x)
      memory[i] = i * 7 + i / 256 + blockIdx.x;
    if (threadIdx.x == 0) {
      ASM("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(barrier), "r"(arrivals));
      ASM("fence.mbarrier_init.release.cluster;" : :);
    }
    ASM("fence.proxy.async;" : :);
    sync_cluster();
  }

  __device__ void dump(u8* out) const {
    sync_cluster();
    for (int i = threadIdx.x; i < kShared; i += blockDim.x)
      out[blockIdx.x * kShared + i] = memory[i];
  }
};

struct Copy {
  int type, swizzle, rank, sizes[3], strides[2], box[3], steps[3];
  int at[3], offset, bytes, cluster, receivers, patch;
};

constexpr u64 kEvictFirst = 0x12F0000000000000;
#define TENSOR_LOAD(rank, extra) \
  "cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" extra

__global__ void tensor_load(const __grid_constant__ CUtensorMap map, Copy c, u8* out) {
  const Block block(1);
  const u32 to = block.address + c.offset, barrier = block.barrier;
  const bool receives = c.receivers ? c.receivers >> blockIdx.x & 1 : true;
  if (threadIdx.x == 0 && receives) expect(barrier, c.bytes);
  if (threadIdx.x == 0 && blockIdx.x == c.cluster - 1) {
    ASM("prefetch.tensormap [%0];" : : "l"(&map));
#define OPERANDS                                                                                \
  "r"(to), "l"(&map), "r"(barrier), "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), "l"(kEvictFirst), \
      "h"(u16(c.receivers))
    if (c.receivers && c.rank == 1) {
      ASM(TENSOR_LOAD(
          "1d", ".multicast::cluster.L2::cache_hint [%0], [%1, {%3}], [%2], %7, %6;") : : OPERANDS);
    } else if (c.receivers) {
      ASM(TENSOR_LOAD("2d", ".multicast::cluster [%0], [%1, {%3, %4}], [%2], %7;") : : OPERANDS);
    } else if (c.rank == 1) {
      ASM(TENSOR_LOAD("1d", ".L2::cache_hint [%0], [%1, {%3}], [%2], %6;") : : OPERANDS);
    } else if (c.rank == 2) {
      ASM(TENSOR_LOAD("2d", " [%0], [%1, {%3, %4}], [%2];") : : OPERANDS);
    } else {
      ASM(TENSOR_LOAD("3d", ".L2::cache_hint [%0], [%1, {%3, %4, %5}], [%2], %6;") : : OPERANDS);
    }
  }
  if (receives) wait(barrier, 0);
  block.dump(out);
}

template <bool kAdds>
__global__ void tensor_store(const __grid_constant__ CUtensorMap map, Copy c, u8*) {
  const Block block(1);
  if (threadIdx.x) return;
#define STORE(opcode)                                                            \
  ASM(opcode " [%0, {%1, %2}], [%3];" : : "l"(&map), "r"(c.at[0]), "r"(c.at[1]), \
      "r"(block.address + c.offset))
  if (kAdds) STORE("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group");
  if (!kAdds) STORE("cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group");
  ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" : :);
}

// Each CTA writes to the next in every way there is, and reads from the one before.
__global__ void cluster_memory(const u8* in, u8* out) {
  const u32 t = threadIdx.x, next = (blockIdx.x + 1) % gridDim.x;
  const Block block(1 + 32);
  const u32 there = in_cta(block.address, next), barrier = in_cta(block.barrier, next);
  if (t == 0) expect(block.barrier, 512 + 128 + 256 + 512);
  u32 value;
  ASM("ld.shared::cluster.u32 %0, [%1];" : "=r"(value) : "r"(there + 4096 + 4 * t));
  ASM("st.shared::cluster.v2.u32 [%0], {%1, %2};" : : "r"(there + 8 * t), "r"(value), "r"(t));
  ASM("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, "
      "[%5];" : : "r"(there + 512 + 16 * t),
      "f"(t * 1.f), "f"(-1.f), "f"(next * .5f), "f"(t * 3.f), "r"(barrier));
  ASM("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" : : "r"(
          there + 1024 + 4 * t),
      "r"(value), "r"(barrier));
  ASM("red.relaxed.cluster.shared::cluster.add.u32 [%0], %1;" : : "r"(there + 1280), "r"(t));
  if (t == 0) {
    ASM("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, "
        "[%2];" : : "r"(there + 2048),
        "r"(block.address + 5120), "r"(barrier));
    ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, "
        "[%2];" : : "r"(there + 3072),
        "l"(in + 16 * next), "r"(barrier));
  }
  ASM("mbarrier.arrive.release.cta.shared::cluster.b64 _, [%0];" : : "r"(barrier));
  wait(block.barrier, 0);
  __syncwarp();

  // The second phase takes local arrivals.
  ASM("mbarrier.arrive.release.cta.shared::cta.b64 _, [%0];" : : "r"(block.barrier));
  if (t == 0) expect(block.barrier, 0);
  wait(block.barrier, 1);
  sync_cluster();

  // The third is ordered at the scope of the cluster.
  ASM("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" : : "r"(barrier));
  if (t == 0) expect(block.barrier, 0);
  wait(block.barrier, 0);
  ASM("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], 0; }"
      :
      : "r"(block.barrier));

  // The addresses show where the rank is kept.
  u32* const words = reinterpret_cast<u32*>(block.memory + 1536);
  if (t == 0) words[0] = block.address, words[1] = there, words[2] = block.barrier & 0xFEFFFFFF;
  ASM("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.acquire.aligned;" : :);
  block.dump(out);
}

__global__ void matrices(const u32* in, u8* out) {
  const Block block(1);
  const u32 t = threadIdx.x, row = block.address + (t * 5 % 32) * 16;
  u32 a = in[t], b = in[32 + t], c = in[64 + t], d = in[96 + t];
#define STORE_MATRIX(form, offset, registers)                                                     \
  ASM("stmatrix.sync.aligned.m8n8" form ".shared.b16 [%0], " registers ";" : : "r"(row + offset), \
      "r"(a), "r"(b), "r"(c), "r"(d))
#define LOAD_MATRIX(form, offset, registers)                                                   \
  ASM("ldmatrix.sync.aligned.m8n8" form ".shared.b16 " registers ", [%4];" : "+r"(a), "+r"(b), \
      "+r"(c), "+r"(d) : "r"(row + 7680));                                                     \
  reinterpret_cast<uint4*>(block.memory + offset)[t] = {a, b, c, d}
  STORE_MATRIX(".x1", 0, "{%1}");
  STORE_MATRIX(".x2", 512, "{%1, %2}");
  STORE_MATRIX(".x4", 1024, "{%1, %2, %3, %4}");
  STORE_MATRIX(".x1.trans", 1536, "{%1}");
  STORE_MATRIX(".x2.trans", 2048, "{%1, %2}");
  STORE_MATRIX(".x4.trans", 2560, "{%1, %2, %3, %4}");
  LOAD_MATRIX(".x1", 3072, "{%0}");
  LOAD_MATRIX(".x2.trans", 3584, "{%0, %1}");
  LOAD_MATRIX(".x4", 4096, "{%0, %1, %2, %3}");
  LOAD_MATRIX(".x4.trans", 4608, "{%0, %1, %2, %3}");

  // Halves with two bits of mantissa, from 1 to 4 in size, so that no sum is rounded.
  const auto halves = [&](int i) { return (in[128 + 32 * i + t] & 0x83008300) | 0x40003c00; };
  float4 sums = {1.f * t, 2, 3, 4};
  ASM("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
      "{%8, %9}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %4}, {%9},"
      "{%0, %1, %2, %3};" : "+f"(sums.x),
      "+f"(sums.y), "+f"(sums.z), "+f"(sums.w) : "r"(halves(0)), "r"(halves(1)), "r"(halves(2)),
      "r"(halves(3)), "r"(halves(4)), "r"(halves(5)));
  reinterpret_cast<float4*>(block.memory + 5120)[t] = sums;
  block.dump(out);
}

__device__ __noinline__ u32 called(u32 a, const u32* table) { return table[a % 8] * 3 + a; }
__constant__ u32 kConstants[4] = {5, 6, 70000, 8};

// Two warps. Each line of results has a word from every thread.
__global__ void warps(const u32* in, u32* out) {
  __shared__ u32 counters[8], staged[64][4];
  const u32 t = threadIdx.x, lane = t % 32, value = in[t], all = ~0u;
  u32* const totals = out;
  u32* next = out + 64 + t;
  const auto put = [&](u32 result) { *next = result, next += 64; };

  for (int width : {32, 8}) {
    put(__shfl_sync(all, value, in[64 + t], width));
    put(__shfl_up_sync(all, value, 3, width));
    put(__shfl_down_sync(all, value, 5, width));
    put(__shfl_xor_sync(all, value, 9, width));
  }
  put(__ballot_sync(all, value & 1));
  put(__any_sync(all, t == 40) + 2 * __all_sync(all, t != 3) + 4 * __uni_sync(all, t < 50));
  put(__match_any_sync(all, value % 5));
  put(__reduce_add_sync(all, value) ^ __reduce_min_sync(all, int(value)));
  put(lane % 2 ? __reduce_or_sync(0xaaaaaaaa, value & 0x1111 << lane % 4) : 0);
  u32 elected;
  ASM("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(elected) :);
  put(elected);

  if (t < 8) counters[t] = 100;
  put(__syncthreads_count(value & 2) + 256 * __syncthreads_or(t == 7) + 512 * __syncthreads_and(t));
  atomicAdd(&counters[0], value), atomicMax(reinterpret_cast<int*>(&counters[1]), int(value));
  atomicMin(&counters[2], value % 1000), atomicXor(&counters[3], value);
  atomicInc(&counters[4], 110), atomicDec(&counters[5], 50), atomicCAS(&counters[6], 100, 7);
  atomicAdd(&totals[0], value), atomicOr(&totals[1], value & in[64 + t] & in[128 + t]);
  atomicAdd(reinterpret_cast<unsigned long long*>(&totals[2]), u64{value} << 8);
  atomicAdd(reinterpret_cast<float2*>(&totals[4]), float2{1.f * t, -2.f});
  ASM("red.global.add.noftz.f16x2 [%0], %1;" : : "l"(&totals[6]), "r"(0x3c004000));
  if (t < 32) ASM("bar.arrive 1, 64;" : :);
  if (t >= 32) ASM("bar.sync 1, 64;" : :);
  put(t >= 32 ? counters[lane % 8] : 0);

  ASM("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.commit_group; cp.async.wait_group "
      "0;" : : "r"(shared(staged[t])),
      "l"(in + 4 * t), "r"(t % 17));
  __syncwarp();
  for (u32 word : staged[t ^ 1]) put(word);

  u32 table[8];
  for (int i = 0; i < 8; ++i) table[i] = in[t + i];
  put(called(value, table) + kConstants[value % 4]);
  u32 total = 0;
  for (u32 i = 0; i < value % 7; ++i) total += i % 2 ? in[i] : total * 3 + 1;
  put(total);
  put(reinterpret_cast<const int8_t*>(in)[t] + reinterpret_cast<const int16_t*>(in)[t]);

  uint4 wide;
  ASM("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(wide.x),
      "=r"(wide.y), "=r"(wide.z), "=r"(wide.w) : "l"(in + 4 * t));
  put(wide.x + 3 * wide.y + 5 * wide.z + 7 * wide.w);
}

CUresult encode(CUtensorMap& map, const Copy& c, void* address) {
  PFN_cuTensorMapEncodeTiled_v12000 function;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&function),
                                   12000, cudaEnableDefault);
  u64 sizes[3], strides[2] = {u64(c.strides[0]), u64(c.strides[1])};
  u32 box[3], steps[3];
  for (int i = 0; i < 3; ++i) sizes[i] = c.sizes[i], box[i] = c.box[i], steps[i] = c.steps[i];
  // A patched map starts out with no address and with sizes of one.
  if (c.patch) sizes[0] = sizes[1] = 1;
  const CUresult result =
      function(&map, CUtensorMapDataType(c.type), c.rank, c.patch ? nullptr : address, sizes,
               strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(c.swizzle),
               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (c.patch) {
    const int sizes_less_one[] = {c.sizes[0] - 1, c.sizes[1] - 1};
    memcpy(&map, &address, sizeof address);
    memcpy(reinterpret_cast<char*>(&map) + 32, sizes_less_one, sizeof sizes_less_one);
  }
  return result;
}

template <class... Parameters, class... Arguments>
void start(void (*kernel)(Parameters...), unsigned cluster, Arguments... arguments) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {cluster, 1, 1};
  const cudaLaunchConfig_t config{cluster, 32, kShared + 8, nullptr, &attribute, 1};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

void launch(const char* name, const int* settings, u8* in, u8* out) {
  const auto is = [&](const char* other) { return !strcmp(name, other); };
  Copy c;
  memcpy(&c, settings, sizeof c);
  CUtensorMap map;
  if (is("encode")) cudaMemset(out, encode(map, c, in + c.offset), 1);
  if (is("load") && !encode(map, c, in)) start(tensor_load, c.cluster, map, c, out);
  if (is("store") && !encode(map, c, out)) start(tensor_store<false>, 1, map, c, out);
  if (is("add") && !encode(map, c, out)) start(tensor_store<true>, 1, map, c, out);
  if (is("cluster")) start(cluster_memory, c.cluster, in, out);
  if (is("matrices")) start(matrices, 1, reinterpret_cast<u32*>(in), out);
  if (is("warps")) {
    cudaMemset(out, 0, 256);
    warps<<<1, 64>>>(reinterpret_cast<u32*>(in), reinterpret_cast<u32*>(out));
  }
}
