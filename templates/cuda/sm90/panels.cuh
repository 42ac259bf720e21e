// How widened operands meet. A chunk is 128 elements of k, and an octet eight rows of one. A warp
// holds an octet as four words of codes a thread, and a word widens to four pairs.
//
// Tokens lie in shared memory, a chunk in two panels of 64 elements. Stored as matrices, their
// pairs land at the same k as the weights' do, so the order within a chunk does not matter.

constexpr int kChunkK = 128;
constexpr int kWords = 4;
constexpr int kPanelRowBytes = 128;

// A word of a warp's two octets of weights.
using WideWord = uint32_t[2][4];

// `place` is the address of the octet's rows in the first panel.
template <int PanelBytes, class Octet>
DEVICE void widen_into(uint32_t place, Octet octet) {
  const uint32_t offset = swizzled<kPanelRowBytes>(lane_index() % 8, lane_index() / 8);
  octet.prepare();
#pragma unroll
  for (int word = 0; word < kWords; ++word) {
    uint32_t pairs[4];
    octet.widen(word, pairs);
    stmatrix_x4<false>(place + (offset ^ word % 2 * 64) + word / 2 * PanelBytes, pairs);
  }
}

// Starts the two wgmmas for one word of a warp's 16 rows.
template <int N>
DEVICE void multiply_word(float* sums, const WideWord& rows, uint64_t panels, int panel_bytes,
                          int word) {
  const auto& [top, bottom] = rows;
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const int offset = word / 2 * panel_bytes + word % 2 * 64 + 16 * i;
    wgmma<N>(sums, {top[i], bottom[i], top[i + 1], bottom[i + 1]}, panels + offset / 16);
  }
}
