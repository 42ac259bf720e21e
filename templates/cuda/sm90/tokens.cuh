// The warps that widen tokens into shared memory. They take a tile's octets in turn.

template <class K>
DEVICE void widen_tokens(Shared<K>& shared, int warp) {
  using Side = Tokens<K>;
  constexpr int kStride = 8 * K::widening_warps;
  constexpr int kTurns = ceil_div(K::block_m, kStride);
  const uint32_t codes_offset = OctetPlace<Side>::codes(8 * warp);
  Ring<K::stages> ring;
  Ring<K::wide_stages> wide_ring;

  shared.queue.for_each_tile([&](const Tile& tile) {
    const uint32_t chunks = tile.steps * K::kChunks;
    const int rows = tile.tokens - 8 * warp;
    const uint32_t first_row = uint32_t(tile.token) % kAtomRows + 8 * warp;
    uint32_t scale_offsets[kTurns];
#pragma unroll
    for (int i = 0; i < kTurns; ++i)
      scale_offsets[i] = OctetPlace<Side>::scales(first_row + i * kStride);

#pragma unroll 1
    for (uint32_t index = 0; index < chunks; ++index) {
      const int chunk = index % K::kChunks;
      if (chunk == 0) ring.wait(shared.pipeline.arrived);
      const uint32_t codes =
          shared_address(shared.buffers.codes[ring.slot].tokens) + (codes_offset ^ 16 * chunk);
      const uint32_t scales = shared_address(shared.buffers.scales[ring.slot].tokens) + 2 * chunk;
      const uint32_t panels = shared_address(shared.chunks[wide_ring.slot]);

      Octet octets[2];
      const auto load = [&](int i) {
        if (i < kTurns && i * kStride < rows)
          octets[i % 2].load(codes + i * kStride * Side::kRowBytes, scales + scale_offsets[i]);
      };
      load(0);
      wide_ring.wait_to_refill(shared.multiplied);
#pragma unroll
      for (int i = 0; i < kTurns; ++i) {
        if (i * kStride >= rows) break;
        load(i + 1);
#pragma unroll
        for (int word = 0; word < Octet::kWords; ++word) {
          uint32_t halves[4];
          octets[i % 2].widen_word(word, halves);
          store_word(panels + (8 * warp + i * kStride) * 128, Shared<K>::kPanelBytes, word, halves);
        }
      }
      fence_proxy_async();
      shared.widened[wide_ring.slot].arrive_as_warp();
      wide_ring.advance();
      if (chunk == K::kChunks - 1) ring.advance();
    }
  });
}
