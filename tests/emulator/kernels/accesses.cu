// accesses.py writes the statements.
#define MOVE(text) \
  asm volatile(text::"l"(in), "l"(out), "l"(policy), "r"(own), "r"(neighbour) : "memory")

__global__ void accesses(const uint4* in, uint4* out) {
  __shared__ __align__(32) uint4 slots[32];
  const u32 own = __cvta_generic_to_shared(&slots[threadIdx.x]), neighbour = own ^ sizeof(uint4);
  in += threadIdx.x, out += threadIdx.x;
  u64 policy;
  asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  MOVE("griddepcontrol.launch_dependents; griddepcontrol.wait;");
  MOVE("prefetch.global.L2 [%0]; cp.async.bulk.prefetch.L2.global [%0], 16;");
  MOVE("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], 16, %2;");
  STATEMENTS;
}

void launch(const char*, const int*, u8* in, u8* out) {
  accesses<<<1, 32>>>(reinterpret_cast<uint4*>(in), reinterpret_cast<uint4*>(out));
}
