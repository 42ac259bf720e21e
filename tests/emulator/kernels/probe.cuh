// Runs a probe: a kernel from bytes to bytes. A GPU runs it as a program, from standard input to
// standard output, and the emulator calls `probe`.
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;

constexpr int kMaxBytes = 8 << 20;

// Each file of probes defines this. `in` starts with 64 words of settings, which `settings` repeats
// on the host.
void launch(const char* name, const int* settings, u8* in, u8* out);

extern "C" int probe(const char* name, const void* input, int input_size, void* output,
                     int output_size) {
  u8 *in, *out;
  cudaMalloc(&in, input_size);
  cudaMalloc(&out, output_size);
  cudaMemcpy(in, input, input_size, cudaMemcpyHostToDevice);
  cudaMemset(out, 0x11, output_size);
  launch(name, static_cast<const int*>(input), in + 256, out);
  const cudaError_t launched = cudaGetLastError(), finished = cudaDeviceSynchronize();
  cudaMemcpy(output, out, output_size, cudaMemcpyDeviceToHost);
  cudaFree(in), cudaFree(out);
  return launched ? launched : finished;
}

int main(int, char** arguments) {
  static char input[kMaxBytes], output[kMaxBytes];
  const int input_size = fread(input, 1, kMaxBytes, stdin), output_size = atoi(arguments[2]);
  const int error = probe(arguments[1], input, input_size, output, output_size);
  if (error) fputs(cudaGetErrorString(cudaError_t(error)), stderr);
  fwrite(output, 1, output_size, stdout);
  return error != 0;
}
