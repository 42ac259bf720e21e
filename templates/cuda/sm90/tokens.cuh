// The warps that widen tokens into shared memory. They take a tile's octets in turn.

template <class K>
DEVICE void widen_tile(Shared<K>& shared, const Tile& tile, int warp, WideRing<K>& ring) {
  constexpr int kStride = 8 * K::widening_warps;
  constexpr int kTurns = ceil_div(K::block_m, kStride), kOctets = kTurns * K::kChunks;
  constexpr bool kAlwaysWhole = K::step_m == K::block_m && K::block_m % kStride == 0;
  constexpr bool kReadsAhead = sizeof(Octet) <= 32;  // two larger ones would spill

  const int rows = kAlwaysWhole ? K::block_m : tile.tokens - 8 * warp;
  TokenPlace<K> places[kTurns];
#pragma unroll
  for (int i = 0; i < kTurns; ++i)
    places[i] = {uint32_t(tile.token), uint32_t(8 * warp + i * kStride)};

#pragma unroll 1
  for (int left = tile.steps; left > 0; --left) {
    const uint32_t codes = shared_address(shared.buffers.codes[ring.stage.slot].tokens);
    const uint32_t scales = shared_address(shared.buffers.scales[ring.stage.slot].tokens);
    const uint32_t panels = shared_address(shared.wide[ring.wide.slot]) + 8 * warp * kPanelRowBytes;
    const auto load = [&](int i) {
      return places[i / K::kChunks].load(codes, scales, i % K::kChunks);
    };

    ring.stage.wait(shared.pipeline.arrived);
    Octet next = load(0);
    ring.wait_to_refill(shared);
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
    shared.widened[ring.stage.slot].arrive_as_warp();
    ring.advance();
  }
}

template <class K>
DEVICE void widen_tokens(const Arguments<K>& arguments, Shared<K>& shared, int warp) {
  WideRing<K> ring;
  int own_steps = K::own_steps;
  shared.queue.for_each_tile([&](Tile tile) {
    if constexpr (K::kWidenedMeanwhile) {
      widen_tile(shared, tile.take_steps(own_steps), warp, ring);
      if (warp == 2)  // on another scheduler than the loader
        arguments.workspace.wide_copy.load(arguments, shared, tile, ring);
    } else {
      widen_tile(shared, tile, warp, ring);
    }
  });
}
