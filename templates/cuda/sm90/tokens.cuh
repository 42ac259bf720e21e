// The warps that widen tokens into shared memory. They take a tile's octets in turn.

template <class K>
DEVICE void widen_tokens(Shared<K>& shared, int warp) {
  constexpr int kStride = 8 * K::widening_warps;
  constexpr int kTurns = ceil_div(K::block_m, kStride), kOctets = kTurns * K::kChunks;
  constexpr bool kAlwaysWhole = K::step_m == K::block_m && K::block_m % kStride == 0;
  constexpr bool kReadsAhead = sizeof(Octet) <= 32;  // two larger ones would spill
  Ring<K::stages> ring;
  Ring<K::wide_stages> wide_ring;
  Ring<K::stages> earlier{K::stages - K::wide_stages};  // the step that last had the wide stage

  shared.queue.for_each_tile([&](const Tile& tile) {
    const int rows = kAlwaysWhole ? K::block_m : tile.tokens - 8 * warp;
    TokenPlace<K> places[kTurns];
#pragma unroll
    for (int i = 0; i < kTurns; ++i)
      places[i] = {uint32_t(tile.token), uint32_t(8 * warp + i * kStride)};

#pragma unroll 1
    for (int left = tile.steps; left > 0; --left) {
      const uint32_t codes = shared_address(shared.buffers.codes[ring.slot].tokens);
      const uint32_t scales = shared_address(shared.buffers.scales[ring.slot].tokens);
      const uint32_t panels = shared_address(shared.wide[wide_ring.slot]) + warp * kOctetPanelBytes;
      const auto load = [&](int i) {
        return places[i / K::kChunks].load(codes, scales, i % K::kChunks);
      };

      ring.wait(shared.pipeline.arrived);
      Octet next = load(0);
      earlier.wait_to_refill(shared.pipeline.consumed);
#pragma unroll
      for (int i = 0; i < kOctets; ++i) {
        const int turn = i / K::kChunks, chunk = i % K::kChunks;
        if (turn * kStride >= rows) break;
        const Octet octet = i == 0 || kReadsAhead ? next : load(i);
        if (i + 1 < kOctets && kReadsAhead) next = load(i + 1);
        const int offset = turn * kStride * kPanelRowBytes + 2 * chunk * K::kPanelBytes;
        widen_into<K::kPanelBytes>(panels + offset, octet);
      }
      fence_proxy_async();
      shared.widened[ring.slot].arrive_as_warp();
      ring.advance(), wide_ring.advance(), earlier.advance();
    }
  });
}
