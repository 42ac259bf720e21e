// A copy of A in 16 bits, so that each token is widened once and not for every strip. Its rows are
// padded to whole chunks, and within a chunk the elements are in the order of the weights'.

constexpr int kChunkUnits = kChunkK / 8;  // of 16 bytes

static thread_local Scratch wide_copies[kMaxDevices];

HOST_DEVICE int octets_in(const Extent& extent) {
  return ceil_div(extent.m, 8) * ceil_div(extent.k, kChunkK);
}

// Gives each group its place. Returns a word for CTAs to meet at, which lies before the copy and is
// zero when new. As a __device__ variable, it would slow the launch of every kernel in the file.
template <class K>
uint32_t* reserve_wide_copy(uint4* (&copies)[K::max_groups], const Line<K>& line, int device) {
  size_t starts[K::max_groups + 1] = {kChunkUnits};
  for (int group = 0; group < line.groups; ++group) {
    const Extent& extent = line.extent(group);
    starts[group + 1] =
        starts[group] + size_t{kChunkUnits} * extent.m * ceil_div(extent.k, kChunkK);
  }
  Scratch& scratch = wide_copies[device];
  if (scratch.reserve(starts[line.groups] * sizeof(uint4))) scratch.clear();
  for (int group = 0; group < line.groups; ++group)
    copies[group] = static_cast<uint4*>(scratch.address()) + starts[group];
  return static_cast<uint32_t*>(scratch.address());
}

// Through `staging`, each thread comes to hold 16 adjacent bytes.
DEVICE void store_wide(Octet octet, uint4* chunk, bool in_range, Staging& staging) {
  const uint32_t lane = lane_index();
  octet.prepare();
#pragma unroll
  for (int word = 0; word < kWords; ++word) {
    uint32_t pairs[4];
    octet.widen(word, pairs);
    stmatrix_x4<false>(shared_address(&staged<4>(staging, lane / 8, lane % 8)), pairs);
    __syncwarp();
    const uint4 unit = staged<4>(staging, lane % 4, lane / 4);
    __syncwarp();
    if (in_range) chunk[4 * word + lane % 4] = unit;
  }
}

// Each of `warps` warps in turn takes an octet or, if they are many, `Most` side by side.
// Returns this warp's first turn in the next group.
template <int Most, int Products>
DEVICE uint32_t write_wide_copy(uint4* copy, const Addresses<Products>& at, const Extent& extent,
                                uint32_t turn, uint32_t warps, Staging& staging) {
  const uint32_t chunks = ceil_div(extent.k, kChunkK);
  const uint32_t each = octets_in(extent) > warps ? Most : 1;
  const uint32_t across = (chunks + each - 1) / each, turns = ceil_div(extent.m, 8) * across;

#pragma unroll 1
  for (; turn < turns; turn += warps) {
    const uint32_t token = turn / across * 8 + lane_index() / 4, first = turn % across * each;
    const uint32_t count = min(each, chunks - first);
    Octet octets[Most];
#pragma unroll
    for (int i = 0; i < Most; ++i) {
      if (i < count) octets[i] = fetch_octet(at, extent, min(token, extent.m - 1), first + i);
    }
    uint4* row = copy + (uint64_t{token} * chunks + first) * kChunkUnits;
#pragma unroll
    for (int i = 0; i < Most; ++i) {
      if (i < count) store_wide(octets[i], row + i * kChunkUnits, token < extent.m, staging);
    }
  }
  return turn - turns;
}
