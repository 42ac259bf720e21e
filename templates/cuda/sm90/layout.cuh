// Registers and shared memory.

template <class Row>
struct Kernel : Tiling<Row> {
  static constexpr int kScaleStages = Row::stages;
  static constexpr int kChunks = Row::block_k / kChunkK;
  static constexpr int kPanelBytes = Row::block_m * kPanelRowBytes;

  // Registers are dealt by warpgroup, so the loader has one to itself.
  static constexpr int kMathWarps = Row::products * Row::block_n == 192 ? 12 : 8;
  static constexpr int kLoaderWarp = kMathWarps + Row::widening_warps;
  static constexpr int kWarps = kLoaderWarp + 4;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kLaunchRegisters = 65536 / kThreads / 8 * 8;
  static constexpr int kLoaderRegisters = 40;
  static constexpr int kWideningRegisters = 56;
  static constexpr int kMathRegisters = (kWarps * kLaunchRegisters - 4 * kLoaderRegisters -
                                         Row::widening_warps * kWideningRegisters) /
                                        kMathWarps / 8 * 8;

  // A slab is a math warp's 16 rows of one wgmma: two octets of weights. With two products, the
  // first octet is the gate's, and the second holds the same rows of the other matrix.
  static constexpr int kSlabs = Row::products * Row::block_n / 16 / kMathWarps;
  static constexpr int kWide = 2 * kSlabs / Row::products;  // a warp's octets of C
  static constexpr int kPatches = ceil_div(Row::block_m * kWide, 32);

  // The most that a warp receives from the others who share a tile.
  static constexpr int landing_patches() {
    int most = 1;
    for (int members = 1; members <= Row::share_k; ++members) {
      const int others = smaller<int>(members, Row::share_k - 1);
      most = larger(most, others * ceil_div(kPatches, members) * Row::products);
    }
    return most;
  }
};

//   widening warps -- widened: one arrival for each --> math warps
//
// Only the math warps mark a step as consumed: having waited for its tokens to be widened, they
// speak for the widening warps too. That frees both its stage and its wide one.
template <class K>
struct Shared {
  union {
    struct {
      uint8_t wide[K::kWidenedBefore ? 0 : K::wide_stages][2 * K::kChunks][K::kPanelBytes];
      Buffers<K> buffers;
    };
    float4 landing[K::kMathWarps][K::landing_patches()][2][kWarpSize];
  };
  Staging staging[K::kMathWarps];
  Inbox<K, K::kPatches> inboxes[K::kMathWarps];
  TileQueue<K> queue;
  Pipeline<K> pipeline;
  Barrier widened[K::stages];
  Barrier copied, written, complete;  // each used once, early on
};

// The place of whoever fills the wide stages.
template <class K>
struct WideRing {
  Ring<K::stages> stage;
  Ring<K::wide_stages> wide;
  Ring<K::stages> earlier{K::stages - K::wide_stages};  // the step that last had the wide stage

  DEVICE void wait_to_refill(Shared<K>& shared) const {
    earlier.wait_to_refill(shared.pipeline.consumed);
  }
  DEVICE void advance() { stage.advance(), wide.advance(), earlier.advance(); }
};
