// One warp's part in finishing a shared tile. The crew's members divide the patches among them.
// Every sender leaves the patches that are not its own in global memory, and stamps the parcel.
// Each owner waits for the stamps, and adds the parts in a fixed order, so that every run gives
// the same bits.
//
// A worker waits only at the end of its run, and there are no more workers than SMs.

// The latest launch that filled each parcel. Launches are numbered, so it needs no clearing.
static __device__ uint64_t stamps[kMaxWorkers][2][12];

template <class K>
class Exchange {
  using Slot = float4[2][kWarpSize];

 public:
  DEVICE Exchange(const Arguments<K>& arguments, Shared<K>& shared, const Tile& tile, int warp,
                  int patches)
      : workspace_(arguments.workspace), landing_(shared.landing[warp]), warp_(warp) {
    crew_ = workspace_.crews[blockIdx.x];
    hands_in_ = tile.step > 0 && crew_.first == blockIdx.x;
    end_ = hands_in_ ? 0 : patches;
    if (!hands_in_ && tile.steps < arguments.schedule.extents[tile.group].k / K::block_k) {
      const uint32_t rank = blockIdx.x - crew_.first;
      begin_ = patches * rank / crew_.members;
      end_ = patches * (rank + 1) / crew_.members;
      others_ = crew_.senders - 1;
    }
  }

  DEVICE bool needed() const { return hands_in_ || others_ > 0; }

  DEVICE void send(int index, const Patch& patch, int product) const {
    if (owns(index)) return;
    Slot& slot = workspace_.parcels[blockIdx.x][hands_in_][warp_][index * K::products + product];
    for (int i = 0; i < 2; ++i) __stcg(&slot[i][lane_index()], patch.quad(i));
  }

  // Brings the others' parts into the shared memory that the pipeline has finished with.
  DEVICE void wait() const {
    __syncwarp();
    if (lane_index() == 0 && (hands_in_ || crew_.members > 1))
      st_release(stamps[blockIdx.x][hands_in_][warp_], workspace_.launch);
    if (hands_in_) return;
    asm volatile("bar.sync 1, %0;" ::"n"(K::kMathWarps * kWarpSize) : "memory");
    const int watched = sender(lane_index() % others_);
    const uint64_t& stamp = stamps[watched][handed_in(watched)][warp_];
    while (__any_sync(kWholeWarp, ld_acquire(stamp) != workspace_.launch));
    __syncwarp();
#pragma unroll 1
    for (int other = 0; other < others_; ++other) {
      const int worker = sender(other);
      const Slot* slots = workspace_.parcels[worker][handed_in(worker)][warp_];
#pragma unroll 2
      for (int index = begin_ * K::products; index < end_ * K::products; ++index) {
        for (int i = 0; i < 2; ++i)
          cp_async(part(index, other)[i][lane_index()], slots[index][i][lane_index()]);
      }
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
  }

  DEVICE bool owns(int index) const { return begin_ <= index && index < end_; }

  DEVICE void collect(int index, Patch& patch, int product) const {
#pragma unroll 1
    for (int other = 0; other < others_; ++other) {
      for (int i = 0; i < 2; ++i)
        patch.add_quad(i, part(index * K::products + product, other)[i][lane_index()]);
    }
  }

 private:
  DEVICE int sender(int other) const {
    return crew_.first + other + (crew_.first + other >= blockIdx.x);
  }

  DEVICE bool handed_in(int worker) const { return worker == crew_.first + crew_.members; }
  DEVICE Slot& part(int index, int other) const {
    return landing_[(index - begin_ * K::products) * others_ + other];
  }

  DEVICE static void st_release(uint64_t& stamp, uint64_t value) {
    asm volatile("st.release.gpu.global.b64 [%0], %1;" ::"l"(&stamp), "l"(value) : "memory");
  }

  DEVICE static uint64_t ld_acquire(const uint64_t& stamp) {
    uint64_t value;
    asm volatile("ld.acquire.gpu.global.b64 %0, [%1];" : "=l"(value) : "l"(&stamp) : "memory");
    return value;
  }

  DEVICE static void cp_async(float4& to, const float4& from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&to)), "l"(&from)
                 : "memory");
  }

  const Workspace<K>& workspace_;
  Slot* const landing_;
  const int warp_;
  Crew crew_;
  bool hands_in_;
  int begin_ = 0, end_, others_ = 0;
};
