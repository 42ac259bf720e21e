// Split-K inside one launch. The same warp of every slice holds partial sums of the same patches.
// Patch i belongs to slice i % split_k: the others send it theirs through the cluster's shared
// memory, and it adds them in a fixed order, so that every run gives the same bits.
//
//   sender -- delivered: one arrival from each slice, and the bytes --> owner
//   sender <-- collected: one arrival from each other slice ----------- owner
//
// Senders arrive even where they have nothing to send, or a slice that owns no patch of a small
// tile could run two phases ahead.

// One warp's share of shared memory, for tiles of up to `Patches` patches.
template <class K, int Patches, bool Split = (K::split_k > 1)>
struct Inbox {
  static constexpr int kOthers = K::split_k - 1;

  float4 partials[ceil_div(Patches, K::split_k)][K::products][kOthers][2][kWarpSize];
  Barrier delivered, collected;

  DEVICE void init() { delivered.init(K::split_k), collected.init(kOthers); }

  // Before the first `send` of the worker's tile number `turn`.
  DEVICE void open(int turn, int patches) {
    const int owned = ceil_div(patches - Place<K>::slice(), K::split_k);
    if (lane_index() == 0) delivered.arrive_expect_tx(owned * sizeof(partials[0]));
    collected.wait(~turn & 1);
    tell_others(delivered);
  }

  DEVICE void send(int index, const Patch& patch, int product = 0) {
    const int owner = index % K::split_k, slice = Place<K>::slice();
    if (owner == slice) return;
    auto& slot = partials[index / K::split_k][product][slice - (slice > owner)];
    for (int i = 0; i < 2; ++i)
      st_async(mapa(shared_address(&slot[i][lane_index()]), rank(owner)), patch.quad(i),
               mapa(delivered.address(), rank(owner)));
  }

  DEVICE void wait(int turn) { delivered.wait(turn & 1); }

  DEVICE static bool owns(int index) { return index % K::split_k == Place<K>::slice(); }

  DEVICE void collect(int index, Patch& patch, int product = 0) const {
    for (const auto& slot : partials[index / K::split_k][product]) {
      for (int i = 0; i < 2; ++i) patch.add_quad(i, slot[i][lane_index()]);
    }
  }

  DEVICE void close() { tell_others(collected); }

  // After the worker's last tile. No CTA may leave while another's arrival is on its way to it.
  DEVICE void settle(int turns) { collected.wait(~turns & 1); }

  DEVICE static void tell_others(Barrier& barrier) {
    __syncwarp();
    const int other = lane_index();
    if (other < K::split_k && other != Place<K>::slice()) barrier.arrive_in(rank(other));
    __syncwarp();
  }

  DEVICE static int rank(int slice) { return slice * K::cta_group + Place<K>::half(); }
};

// Unsplit, every patch is complete as it is.
template <class K, int Patches>
struct Inbox<K, Patches, false> {
  DEVICE void init() {}
  DEVICE static bool owns(int) { return true; }
  DEVICE void collect(int, Patch&, int = 0) const {}
  DEVICE void close() {}
  DEVICE void settle(int) {}
};
