// MXFP4 GEMM on Hopper, with A quantised on the way in. Rows of A are called tokens here, and rows
// of B weights. Weights are wgmma's register operand, and tokens its shared one.
//
// The board's shapes take a few microseconds, so latency counts most: threads load straight into
// registers from their first instructions, with no tensor maps or mbarriers to set up.
//
// A step is 128 elements of k, and a warp takes one as eight rows by four blocks, a block for each
// thread. The warpgroups divide the tile's weights among warpgroups_n and its steps among
// warpgroups_k, and the CTAs of a cluster divide k again.

constexpr int kStepK = 128;

template <class Row>
struct Kernel : Row {
  static constexpr int kWarpsN = 4 * Row::warpgroups_n;
  static constexpr int kWarps = kWarpsN * Row::warpgroups_k;
  static constexpr int kThreads = kWarps * kWarpSize;

  static constexpr int kSteps = Row::block_k / kStepK;  // of a chunk
  static constexpr int kBlocks = Row::block_k / kBlockK;
  static constexpr int kOctets = Row::block_m / 8;
  static constexpr int kSlabs = Row::block_n / 16 / kWarpsN;  // a warp's 16 rows of one wgmma

  // A quad is a thread's two adjacent weights by two tokens, of one octet of tokens and one slab.
  static constexpr int kQuads = kWarpsN * kSlabs * kOctets;
  static constexpr int kShares = Row::warpgroups_k * Row::split_k;
};

template <class K>
struct Shared {
  static constexpr int kPanelBytes = K::block_m * 128;  // 64 elements of k

  uint8_t chunks[2][K::kSteps][2][kPanelBytes];
  float4 partials[K::kShares > 1 ? ceil_div(K::kQuads, K::split_k) : 1][K::kShares][kWarpSize];
};

// Blocks are counted in 32 bits, so that each address takes one instruction.
struct Problem {
  const uint4 (*a)[4];
  const uint4* b;
  const uint8_t* scales;
  uint32_t* c;            // in pairs
  uint32_t m, n, blocks;  // of a row
};

// The part of the product that a CTA computes.
struct Tile {
  uint32_t token, weight;
  uint32_t first_block, last_block;
};
