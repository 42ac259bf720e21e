// Blackwell converts two codes to a half2 in one instruction.

constexpr float kUnpackedUnit = 1;

DEVICE void unpack(uint32_t codes, uint32_t (&halves)[4]) {
  asm("{ .reg .b8 byte<4>; mov.b32 {byte0, byte1, byte2, byte3}, %4;\n"
      "cvt.rn.f16x2.e2m1x2 %0, byte0; cvt.rn.f16x2.e2m1x2 %1, byte1;\n"
      "cvt.rn.f16x2.e2m1x2 %2, byte2; cvt.rn.f16x2.e2m1x2 %3, byte3; }"
      : "=r"(halves[0]), "=r"(halves[1]), "=r"(halves[2]), "=r"(halves[3])
      : "r"(codes));
}
