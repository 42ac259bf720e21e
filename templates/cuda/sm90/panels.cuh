// How widened operands meet. Tokens lie in shared memory, 128 elements of k in two panels of 64.
// A warp holds eight rows of either operand as four words of codes a thread, and a word widens
// to four pairs. Stored as matrices, the tokens' pairs land at the same k as the weights' do.

// `octet` is the address of the warp's eight rows in the first panel.
DEVICE void store_word(uint32_t octet, int panel_bytes, int word, const uint32_t (&pairs)[4]) {
  const uint32_t offset = swizzled<128>(lane_index() % 8, lane_index() / 8) ^ word % 2 * 64;
  stmatrix_x4<false>(octet + offset + word / 2 * panel_bytes, pairs);
}

// Starts the two wgmmas for one word of a warp's 16 rows.
template <int N>
DEVICE void multiply_word(float* sums, const uint32_t (&rows)[2][4], uint32_t panels,
                          int panel_bytes, int word) {
  const auto& [top, bottom] = rows;
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const int offset = word / 2 * panel_bytes + word % 2 * 64 + 16 * i;
    wgmma<N>(sums, {top[i], bottom[i], top[i + 1], bottom[i + 1]},
             wgmma_descriptor(panels + offset / 16));
  }
}
