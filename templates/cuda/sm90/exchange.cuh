// One warp's part in finishing a shared tile. The crew's members divide the patches among them.
// Every sender leaves the patches that are not its own in global memory. Each owner fetches the
// parts and adds them in a fixed order, so that every run gives the same bits.
//
// No flag announces a part, as that would cost a fence and a second trip. Instead each four sums
// give up their last two bits for the launch's seal, and the owner reads until it finds that.
// A worker waits only at the end of its run, and there are no more workers than SMs.

DEVICE uint4 sealed(float4 sums, uint32_t seal) {
  const auto word = [&](float sum, int i) {
    return select_bits<3>(seal >> 2 * i, __float_as_uint(sum));
  };
  return {word(sums.x, 0), word(sums.y, 1), word(sums.z, 2), word(sums.w, 3)};
}

// If the seal is the right one, this leaves the last bits clear.
DEVICE uint4 unsealed(uint4 words, uint32_t seal) {
  return {words.x ^ seal & 3, words.y ^ seal >> 2 & 3, words.z ^ seal >> 4 & 3,
          words.w ^ seal >> 6};
}

DEVICE bool is_stale(uint4 words) { return (words.x | words.y | words.z | words.w) & 3; }

// As one b128, the four words are written and read together.
DEVICE void st_relaxed(uint4& to, uint4 words) {
  asm volatile(
      "{ .reg .b128 all; mov.b128 all, {%1, %2, %3, %4}; st.relaxed.gpu.global.b128 [%0], all; }"
      :
      : "l"(&to), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
      : "memory");
}

DEVICE uint4 ld_relaxed(const uint4& from) {
  uint4 words;
  asm volatile(
      "{ .reg .b128 all; ld.relaxed.gpu.global.b128 all, [%4]; mov.b128 {%0, %1, %2, %3}, all; }"
      : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
      : "l"(&from)
      : "memory");
  return words;
}

template <class K>
class Exchange {
  using Slot = float4[2][kWarpSize];

  // Parts under way at once, as far as registers allow.
  static constexpr int kSpare = K::kMathRegisters - K::kSlabs * K::block_m / 2 - 24;
  static constexpr int kAtOnce = smaller(smaller(kSpare / 10, 8), K::landing_patches());

 public:
  DEVICE Exchange(const Arguments<K>& arguments, Shared<K>& shared, const Tile& tile, int warp,
                  int patches)
      : arguments_(arguments), shared_(shared), warp_(warp) {
    crew_ = arguments.workspace.crews[blockIdx.x];
    hands_in_ = tile.step > 0 && crew_.first == blockIdx.x;
    end_ = hands_in_ ? 0 : patches;
    if (!hands_in_ && tile.steps < arguments.schedule.steps(tile.group)) {
      const uint32_t rank = blockIdx.x - crew_.first;
      begin_ = patches * rank / crew_.members;
      end_ = patches * (rank + 1) / crew_.members;
      others_ = crew_.senders - 1;
    }
  }

  DEVICE bool needed() const { return hands_in_ || others_ > 0; }

  DEVICE void send(int index, const Patch& patch, int product) const {
    if (owns(index)) return;
    const Workspace<K>& workspace = arguments_.workspace;
    uint4* parcel =
        workspace.parcels + workspace.parcel(blockIdx.x, hands_in_, warp_) + lane_index();
    uint4* slot = parcel + (index * K::products + product) * Workspace<K>::kPatchUnits;
    for (int i = 0; i < 2; ++i)
      st_relaxed(slot[i * kWarpSize], sealed(patch.quad(i), workspace.seal));
  }

  // Brings the others' parts into the shared memory that the pipeline has finished with.
  DEVICE void wait() const {
    if (hands_in_) return;
    bar_sync<1, K::kMathWarps * kWarpSize>();
    const int count = (end_ - begin_) * K::products * others_;
#pragma unroll 1
    for (int first = 0; first < count;) first += fetch(first, min(count - first, kAtOnce));
  }

  DEVICE bool owns(int index) const { return begin_ <= index && index < end_; }

  DEVICE void collect(int index, Patch& patch, int product) const {
    const Slot* parts =
        shared_.landing[warp_] + ((index - begin_) * K::products + product) * others_;
#pragma unroll 1
    for (int other = 0; other < others_; ++other) {
      for (int i = 0; i < 2; ++i) patch.add_quad(i, parts[other][i][lane_index()]);
    }
  }

 private:
  // Tries for `count` parts from `first` on, and says how many of them in a row had come.
  DEVICE int fetch(int first, int count) const {
    const uint32_t own_offset = offset(first + lane_index());
    const uint4* all = arguments_.workspace.parcels + lane_index();
    uint4 parts[kAtOnce][2] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const uint4* part = all + __shfl_sync(kWholeWarp, own_offset, i);
      if (i < count) parts[i][0] = ld_relaxed(part[0]), parts[i][1] = ld_relaxed(part[kWarpSize]);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (i >= count) break;
      for (uint4& words : parts[i]) words = unsealed(words, arguments_.workspace.seal);
      if (__any_sync(kWholeWarp, is_stale(parts[i][0]) | is_stale(parts[i][1]))) return i;
      Slot& slot = shared_.landing[warp_][first + i];
      for (int half = 0; half < 2; ++half)
        reinterpret_cast<uint4&>(slot[half][lane_index()]) = parts[i][half];
    }
    return count;
  }

  // Of the part that lands in this place, in units of 16 bytes from the first parcel.
  DEVICE uint32_t offset(uint32_t place) const {
    const uint32_t slot = begin_ * K::products + place / others_;
    const uint32_t other = crew_.first + place % others_;
    const uint32_t worker = other + (other >= blockIdx.x);
    const bool handed_in = worker == crew_.first + crew_.members;
    return arguments_.workspace.parcel(worker, handed_in, warp_) + slot * Workspace<K>::kPatchUnits;
  }

  const Arguments<K>& arguments_;
  Shared<K>& shared_;
  const int warp_;
  Crew crew_;
  bool hands_in_;
  int begin_ = 0, end_, others_ = 0;
};
