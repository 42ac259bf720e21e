// The dot product of two pieces, rounded only where it is scaled and added up in fp32.
//
// Each half of a half2 sums eight products of codes. That is a multiple of 1/4 up to 288, which
// fp16 holds exactly. The sum of both halves may not fit, nor the product of two scales.

DEVICE uint32_t fma_f16x2(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t sum;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
  return sum;
}

DEVICE float cvt_f32_f16(uint16_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

DEVICE float fma_f32_f16(uint16_t a, uint16_t b, float c) {
#if __CUDA_ARCH__ >= 1000
  asm("fma.rn.f32.f16 %0, %1, %2, %0;" : "+f"(c) : "h"(a), "h"(b));
  return c;
#else
  return fmaf(cvt_f32_f16(a), cvt_f32_f16(b), c);
#endif
}

// Adds each row's piece times the vector's to its sum, which is in units of kUnpackedUnit.
template <int Rows, int Bytes>
DEVICE void accumulate(float (&sums)[Rows], const Piece<Bytes> (&rows)[Rows],
                       const Piece<Bytes>& vector) {
#pragma unroll
  for (int block = 0; block < Piece<Bytes>::kBlocks; ++block) {
    uint32_t b[2][4];
#pragma unroll
    for (int word = 0; word < 2; ++word) {
      unpack(vector.codes[2 * block + word], b[word]);
      if constexpr (kUnpackedUnit != 1) {  // or the products would underflow
        const uint32_t undo = cvt_f16x2_f32(1 / kUnpackedUnit, 1 / kUnpackedUnit);
        for (uint32_t& pair : b[word]) pair = mul_f16x2(pair, undo);
      }
    }
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      uint32_t a[4], halves = 0;
#pragma unroll
      for (int word = 0; word < 2; ++word) {
        unpack(rows[row].codes[2 * block + word], a);
        for (int i = 0; i < 4; ++i) halves = fma_f16x2(a[i], b[word][i], halves);
      }
      float scaled = 0;
      for (int i = 0; i < 2; ++i)
        scaled = fma_f32_f16(half_of(halves, i), rows[row].scale(block), scaled);
      sums[row] = fmaf(scaled, cvt_f32_f16(vector.scale(block)), sums[row]);
    }
  }
}
