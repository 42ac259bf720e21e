// From accumulators in registers to row-major C.

// Four 8x8 blocks of a tile, held by a warp the way both tensor cores deliver them: thread t has
// row t / 4 and columns 2 (t % 4) and the next of each block.
struct Patch {
  float values[4][2];

  // Between CTAs, a patch travels as two halves of 16 bytes a thread.
  DEVICE float4 quad(int i) const {
    return {values[2 * i][0], values[2 * i][1], values[2 * i + 1][0], values[2 * i + 1][1]};
  }

  DEVICE void add_quad(int i, float4 quad) {
    values[2 * i][0] += quad.x, values[2 * i][1] += quad.y;
    values[2 * i + 1][0] += quad.z, values[2 * i + 1][1] += quad.w;
  }
};

DEVICE float silu(float x) { return __fdividef(x, 1.0f + __expf(-x)); }

// A warp's own scratch space.
using Staging = uint4[4][8];

// Swizzled, so that `Wide` blocks side by side are read from different banks.
template <int Wide>
DEVICE uint4& staged(Staging& staging, uint32_t block, uint32_t row) {
  return staging[block][row ^ block % Wide * (8 / Wide)];
}

// Writes a warp's patches, `Wide` blocks across the weights and the rest down the tokens. On the
// way through shared memory, each thread comes to hold 16 adjacent bytes of C.
template <class K, int Wide>
class PatchWriter {
 public:
  static constexpr int kTokens = 32 / Wide;

  DEVICE PatchWriter(const Arguments<K>& arguments, const Tile& tile, Staging& staging)
      : staging_(staging), n_(arguments.schedule.extent(tile.group).n) {
    const int token = lane_index() / Wide, weight = tile.weight + lane_index() % Wide * 8;
    output_ =
        arguments.addresses[known<K>(tile.group)].c + int64_t{tile.token + token} * n_ + weight;
    tokens_left_ = tile.tokens - token;
    weights_left_ = n_ - weight;
  }

  DEVICE ~PatchWriter() { store_held(); }

  // `token` and `weight` place the patch within the tile. Its store is held back until the next
  // patch is converted, which hides the trip through shared memory.
  DEVICE void write(const Patch& patch, int token, int weight) {
    uint32_t blocks[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) blocks[i] = cvt_output(patch.values[i][0], patch.values[i][1]);

    const int lane = lane_index(), row = lane / Wide;
    stmatrix_x4<K::swap>(shared_address(&staged<Wide>(staging_, lane / 8, lane % 8)), blocks);
    store_held();
    __syncwarp();
    held_ = staged<Wide>(staging_, row / 8 * Wide + lane % Wide, row % 8);
    __syncwarp();
    holding_ = token < tokens_left_ && weight < weights_left_;
    destination_ = output_ + int64_t{token} * n_ + weight;
  }

 private:
  DEVICE void store_held() const {
    if (holding_) *reinterpret_cast<uint4*>(destination_) = held_;
  }

  Staging& staging_;
  int n_, tokens_left_, weights_left_;
  uint16_t *output_, *destination_;
  uint4 held_;
  bool holding_ = false;
};
