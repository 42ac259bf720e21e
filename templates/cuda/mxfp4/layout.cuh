// MXFP4 GEMM on Hopper, with A quantised on the way in. Rows of A are called tokens here, and rows
// of B weights. Weights are the tensor cores' left operand, so a tile can be as few as 8 tokens.
//
// The board's shapes take a few microseconds, so latency counts most: threads start their loads
// at once, with no tensor maps or mbarriers to set up.
//
// A step is 128 elements of k, and a warp takes one as eight rows by four blocks, a block for each
// thread. A chunk is the block_k elements that are loaded at a time. The warps divide the tile's
// weights among warps_n and a chunk's steps among warps_k, and a cluster's CTAs slice k again.

enum Quantise { fused, separate };

template <class Row>
struct Kernel : Row {
  static constexpr int kWarps = Row::warps_n * Row::warps_k;
  static constexpr int kThreads = kWarps * kWarpSize;

  static constexpr int kBlocks = Row::block_k / kBlockK;
  static constexpr int kSteps = kBlocks / 4;
  static constexpr int kOwnSteps = kSteps / Row::warps_k;
  static constexpr int kPanelBytes = Row::block_m * 128;  // 64 elements of k
  static constexpr int kOctets = Row::block_m / 8;
  static constexpr int kSlabs = Row::block_n / 16 / Row::warps_n;  // of 16 weights, for each warp

  // A quad is a thread's two weights by two tokens, of one slab and one octet of tokens.
  static constexpr int kQuads = Row::block_n / 16 * kOctets;
  static constexpr int kShares = Row::warps_k * Row::split_k;
};

template <class K>
using Sums = float[K::kSlabs][K::block_m / 2];

template <class K>
struct Shared {
  static constexpr int kChunks = K::warps_n == 1 ? 1 : K::quantise == fused ? 2 : 3;
  static constexpr int kPartials = K::kShares > 1 ? (K::kQuads + K::split_k - 1) * K::warps_k : 1;

  uint8_t chunks[kChunks][K::kSteps][2][K::kPanelBytes];
  float4 partials[kPartials][kWarpSize];
  Barrier arrived[3], multiplied[3];  // of prepared tokens
};

// Blocks are counted in 32 bits, so that each address takes one instruction.
struct Problem {
  const uint4 (*a)[4];
  const uint4* b;
  const uint8_t* scales;
  uint4* prepared;        // quantised tokens, if they have a launch of their own
  uint32_t* c;            // in pairs
  uint32_t m, n, blocks;  // of a row
  uint32_t slice_blocks;
  uint32_t slices_inverse;  // 2^16 over their number, rounded up
};

// The part of the product that a CTA computes.
struct Tile {
  uint32_t token, weight;
  uint32_t first_block, end_block;
};

// What comes before the GEMM's own launch.
template <class K, Quantise = K::quantise>
struct Preparation {
  static void run(Problem&, int) {}
};

// Adds up a tile. A warp by itself uses mma, and groups of four use wgmma.
template <class K, bool ByWarp = K::warps_n == 1, Quantise = K::quantise>
struct Loop;

template <class K>
DEVICE uint32_t slices() {
  return K::split_k > 1 ? gridDim.z : 1;
}

template <class K>
DEVICE uint32_t slice() {
  return K::split_k > 1 ? blockIdx.z : 0;
}
