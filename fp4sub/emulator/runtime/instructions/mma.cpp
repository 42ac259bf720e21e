// tcgen05.mma on block-scaled E2M1 (PTX ISA 9.7.16.4.2, 9.7.16.10).
// Products are exact. They are summed in f32, in order of k, and the sum is then added to D.
#include "matrix_descriptor.h"

namespace emu {
namespace {

constexpr u32 kRows = b200::kTensorLanes;  // of A and D, in each CTA
constexpr u32 kMaxColumns = 256;
constexpr u32 kDepth = 64;
constexpr u32 kChunksPerRow = kDepth / 2 / kChunk;

// One side of the product, as the instruction describes it.
struct Operand {
  MatrixDescriptor matrix;
  u32 scale_column;
  u32 scale_byte;  // the first of a cell's four that is used
  bool negated;
};

struct Mma {
  Operand a, b;
  Columns d;
  bool accumulates;
  bool has_e8m0_scales;
  u32 block;  // elements for each scale
};

Mma decode_instruction(const Step& step, int lane) {
  // tcgen05.mma [d], a, b, descriptor, [a's scales], [b's scales], accumulate
  const u32 bits = step.in(4)[lane];
  const u32 m = field(bits, 27, 2) * 128, n = field(bits, 17, 6) * 8;
  const bool pair = step.op.has(kPair), block32 = step.op.has(kBlock32), e8m0 = field(bits, 23, 1);
  const u32 a_id = field(bits, 29, 2), b_id = field(bits, 4, 2);

  const auto require = [&](bool holds, const char* rule) {
    if (holds) return;
    fail("descriptor", "instruction descriptor 0x%08x (M = %u, N = %u): %s", bits, m, n, rule);
  };
  constexpr u32 kReserved = 0b11 | 1 << 3 | 1 << 6 | 1 << 12 | 0b111 << 24;
  require(!(bits & kReserved), "bits 0, 1, 3, 6, 12 and 24 to 26 must be zero");
  require(!field(bits, 2, 1), "bit 2 asks for sparsity, which takes tcgen05.mma.sp");
  require(field(bits, 7, 3) == 1 && field(bits, 10, 2) == 1, "both types must be 1, for E2M1");
  require(!field(bits, 15, 2), "FP4 operands cannot be transposed");
  require(!field(bits, 31, 1), "K = 96 does not exist on a B200");
  require(e8m0 || !block32, "blocks of 32 take ue8m0 scales");
  require(!((a_id | b_id) & (block32 ? 1 : 3)), "a scale ID is 0, or 2 with blocks of 32");
  require(m == 128 || (pair && m == 256), pair ? "M must be 128 or 256" : "M must be 128");
  require(n && n <= kMaxColumns && n % (pair ? 16 : 8) == 0,
          pair ? "N must be a multiple of 16 up to 256" : "N must be a multiple of 8 up to 256");
  if (pair && m == 128) fail("unsupported", "tcgen05.mma with M = 128 on a pair of CTAs");

  const auto operand = [&](int descriptor, int scales, u32 id, int negate_bit) {
    const u32 column = whole_column(step.address(scales, lane), "a matrix of scales");
    require_aligned(column, 2, "the scales' column in tensor memory");
    return Operand{MatrixDescriptor(step.in(descriptor)[lane]), column, id,
                   bool(field(bits, negate_bit, 1))};
  };
  return {operand(2, 5, a_id, 13),
          operand(3, 7, b_id, 14),
          {whole_column(step.address(0, lane), "the accumulator"), n},
          bool(step.in(9)[lane] & 1),
          e8m0,
          block32 ? 32u : 16u};
}

// The scale of row i is in lane i % 32 of the column i / 32 places on.
Columns scale_columns(const Operand& operand, u32 rows) {
  return {operand.scale_column, (rows + 31) / 32};
}

// Eight rows side by side.
constexpr u32 kPanel = 8;
using Floats = float __attribute__((vector_size(4 * kPanel), may_alias));
using Words = u32 __attribute__((vector_size(4 * kPanel)));

// An operand as it is in shared memory: 8 words of 8 codes in each row.
struct Codes {
  Words words[kMaxColumns / kPanel][kDepth / 8];
  u8 poison[kMaxColumns];

  void read(const MatrixDescriptor& matrix, Cta& cta, u32 first_row, u32 rows) {
    for (u32 row = first_row; row < first_row + rows; ++row) {
      poison[row] = 0;
      for (u32 chunk = 0; chunk < kChunksPerRow; ++chunk) {
        const Bytes bytes = cta.shared.end_async_read(matrix.offset(row - first_row, chunk));
        poison[row] |= is_poisoned(bytes);
        u32 four[4];
        std::memcpy(four, bytes.data, kChunk);
        for (u32 i = 0; i < 4; ++i) words[row / kPanel][4 * chunk + i][row % kPanel] = four[i];
      }
    }
  }
};

// An operand with its scales applied.
struct Values {
  Floats panels[kMaxColumns / kPanel][kDepth];
  u8 poison[kMaxColumns];

  void decode(const Codes& codes, u32 rows, const Mma& mma, const Operand& operand,
              TensorMemory& memory) {
    static const auto kScales = [] {
      std::array<std::array<float, 256>, 2> scales;
      for (u32 code = 0; code < 256; ++code) {
        scales[0][code] = kE4m3.decode(code & 0x7f);  // ue4m3 has no sign
        scales[1][code] = decode_ue8m0(code);
      }
      return scales;
    }();
    const Floats magnitudes = Floats{0, 0.5, 1, 1.5, 2, 3, 4, 6} * (operand.negated ? -1.f : 1.f);

    for (u32 row = 0; row < rows; row += kPanel) {
      const TensorMemory::Column& scales = memory[operand.scale_column + row / 32];
      for (u32 i = 0; i < kPanel; ++i) {
        poison[row + i] = codes.poison[row + i] | scales.poison[row % 32 + i];
      }
      for (u32 block = 0, k = 0; k < kDepth; ++block) {
        Floats scale;
        for (u32 i = 0; i < kPanel; ++i) {
          const u8 code = scales.cells[row % 32 + i] >> 8 * (operand.scale_byte + block);
          scale[i] = kScales[mma.has_e8m0_scales][code];
        }
        for (const u32 end = k + mma.block; k < end; ++k) {
          const Words code = codes.words[row / kPanel][k / 8] >> 4 * (k % 8);
          const Words value = Words(__builtin_shuffle(magnitudes, code)) ^ code >> 3 << 31;
          panels[row / kPanel][k] = Floats(value) * scale;
        }
      }
    }
  }
};

// Each quarter of the lanes has its own multipliers, and must hold a copy of the scales.
void require_replicas(TensorMemory& memory, Columns columns) {
  for (u32 column = columns.first; column < columns.end(); ++column) {
    const u32* const cells = memory[column].cells;
    if (std::equal(cells, cells + kRows - 32, cells + 32)) continue;
    fail("illegal", "the scales in column %u differ between the four groups of 32 lanes", column);
  }
}

void multiply(const Values& a, const Values& b, const Mma& mma, TensorMemory& memory) {
  constexpr u32 kTall = 2,
                kWide = 4;  // panels and columns whose accumulators stay in host registers
  for (u32 column = 0; column < mma.d.count; column += kWide) {
    for (u32 panel = 0; panel < kRows / kPanel; panel += kTall) {
      Floats accumulators[kWide][kTall] = {};
      const float* const b_values = reinterpret_cast<const float*>(b.panels[column / kPanel]);
      for (u32 k = 0; k < kDepth; ++k) {
        for (u32 j = 0; j < kWide; ++j) {
          const float factor = b_values[k * kPanel + column % kPanel + j];
          for (u32 i = 0; i < kTall; ++i) accumulators[j][i] += a.panels[panel + i][k] * factor;
        }
      }
      for (u32 j = 0; j < kWide; ++j) {
        Floats* const d = reinterpret_cast<Floats*>(memory[mma.d.first + column + j].cells) + panel;
        for (u32 i = 0; i < kTall; ++i)
          d[i] = mma.accumulates ? d[i] + accumulators[j][i] : accumulators[j][i];
      }
    }
  }
  const u8 kept = mma.accumulates ? 0xff : 0;
  for (u32 column = 0; column < mma.d.count; ++column) {
    u8* __restrict const poison = memory[mma.d.first + column].poison;
    const u8 of_b = b.poison[column];
    for (u32 row = 0; row < kRows; ++row) poison[row] = (poison[row] & kept) | a.poison[row] | of_b;
  }
}

// In a pair, each CTA has its own rows of A and D, half of B's rows, and the scales for all of B.
void finish(const Mma& mma, const std::vector<Cta*>& ctas, int instruction) {
  Codes a_codes, b_codes;
  Values a, b;
  const u32 n = mma.d.count, share = n / ctas.size();
  for (u32 i = 0; i < ctas.size(); ++i) b_codes.read(mma.b.matrix, *ctas[i], i * share, share);
  for (Cta* cta : ctas) {
    require_replicas(cta->tensor, scale_columns(mma.a, kRows));
    require_replicas(cta->tensor, scale_columns(mma.b, n));
    a_codes.read(mma.a.matrix, *cta, 0, kRows);
    a.decode(a_codes, kRows, mma, mma.a, cta->tensor);
    b.decode(b_codes, n, mma, mma.b, cta->tensor);
    multiply(a, b, mma, cta->tensor);

    Cluster& cluster = *cta->cluster;
    cta->tensor.end_async_write(mma.d, cluster.events);
    cta->work.mma_flops += 2 * kRows * n * kDepth;
    if (cluster.first_unwritten_read < 0 &&
        (std::memchr(a.poison, 1, kRows) || std::memchr(b.poison, 1, n))) {
      cluster.first_unwritten_read = instruction;
    }
  }
}

void issue(Step& step) {
  const std::vector<Cta*> ctas = cta_group(step);
  for (int lane : each(step.active)) {
    const Mma mma = decode_instruction(step, lane);
    for (Cta* cta : ctas) {
      mma.a.matrix.begin_reading(step, *cta, kRows, kChunksPerRow);
      mma.b.matrix.begin_reading(step, *cta, mma.d.count / ctas.size(), kChunksPerRow);
      cta->tensor.require_allocated(scale_columns(mma.a, kRows), "A's scales are");
      cta->tensor.require_allocated(scale_columns(mma.b, mma.d.count), "B's scales are");
      cta->tensor.begin_async_write(mma.d, step.op.index);
    }
    step.defer(step.cluster().tensor_work, 1u << lane,
               [=, instruction = step.op.index] { finish(mma, ctas, instruction); });
  }
}

const InstructionSet kMma = {{"tcgen05.mma", issue}};

}  // namespace
}  // namespace emu
