#pragma once

#include "../common/barrier.cuh"
#include "../common/st_async.cuh"
#include "arguments.cuh"
#include "partials.cuh"

// Split-K inside a cluster. The same warp of every slice holds partial sums of the same fragments.
// Fragment i belongs to slice i % split_k: the others send it theirs through distributed shared
// memory, and it adds them in a fixed order, so that every run gives the same bits.
//
//   sender -- full: one arrival from each slice, and the bytes --> owner
//   sender <-- empty: one arrival from each other slice ---------- owner
//
// Senders arrive even where they have nothing to send, or a slice that owns no fragment of a small
// tile could run two phases ahead.

namespace fp4 {

template <class K>
class SplitK {
  static constexpr int kOthers = K::split_k - 1;

  struct Inbox {
    float4 partials[ceil_div(K::kFragments, K::split_k)][K::kProducts][kOthers][2][kWarpSize];
    Barrier full, empty;
  };

 public:
  using Workspace = NoWorkspace;

  struct Storage {
    Inbox inboxes[K::kEpilogueWarps];

    DEVICE void init(int warp) {
      inboxes[warp].full.init(K::split_k);
      inboxes[warp].empty.init(kOthers);
    }
  };

  template <class Shared>
  DEVICE SplitK(const Arguments<K>&, Shared& shared, int warp)
      : inbox_(shared.reduction.inboxes[warp]) {}

  DEVICE bool begin(const Tile&, int fragments) {
    const int owned = ceil_div(fragments - Place<K>::slice(), K::split_k);
    if (lane_index() == 0) inbox_.full.arrive_expect_tx(owned * sizeof(inbox_.partials[0]));
    inbox_.empty.wait(~tiles_ & 1);
    tell_others(inbox_.full);
    return true;
  }

  DEVICE void send(int index, const Fragment& fragment, int product) {
    const int owner = index % K::split_k, slice = Place<K>::slice();
    if (owner == slice) return;
    auto& slot = inbox_.partials[index / K::split_k][product][slice - (slice > owner)];
    for (int i = 0; i < 2; ++i)
      st_async(mapa(shared_address(&slot[i][lane_index()]), rank(owner)), quad_of(fragment, i),
               mapa(inbox_.full.address(), rank(owner)));
  }

  DEVICE void wait() { inbox_.full.wait(tiles_++ & 1); }

  DEVICE bool owns(int index) const { return index % K::split_k == Place<K>::slice(); }

  DEVICE void collect(int index, Fragment& fragment, int product) const {
    for (const auto& slot : inbox_.partials[index / K::split_k][product]) {
      for (int i = 0; i < 2; ++i) add_quad(fragment, i, slot[i][lane_index()]);
    }
  }

  DEVICE void end() { tell_others(inbox_.empty); }

  // After the worker's last tile. No CTA may exit while another's arrival is on its way to it.
  DEVICE void tail() { inbox_.empty.wait(~tiles_ & 1); }

 private:
  DEVICE static void tell_others(Barrier& barrier) {
    __syncwarp();
    const int other = lane_index();
    if (other < K::split_k && other != Place<K>::slice()) barrier.arrive_in(rank(other));
    __syncwarp();
  }

  DEVICE static int rank(int slice) { return slice * K::cta_group + Place<K>::half(); }

  Inbox& inbox_;
  int tiles_ = 0;  // reduced so far
};

}  // namespace fp4
