#pragma once

#include "../common/context.cuh"
#include "place.cuh"
#include "schedule.cuh"

// The persistent GEMM's arguments. Throughout, `K` is a table row's keys and policies, with the
// constants that an architecture derives from them:
//
//   Scheduler   where the work may be cut between workers
//   Reduction   how the partial sums of a tile that was cut along k are added
//   Epilogue    how many products share the tokens, and how they become C
//   Format      how operands lie in memory, and how TMA fetches them

namespace fp4 {

template <class K>
using Tokens = typename K::template Tokens<K>;

template <class K>
using Weights = typename K::Format::template Weights<K>;

template <class K>
using Reduction = typename K::template Reduction<K>;

// A policy says how much of the caller's workspace it needs, and takes that before each launch.
struct NoWorkspace {
  static constexpr bool kCooperative = false;

  static WorkspaceBytes bytes(const Extent*, int) { return {}; }

  template <class K>
  void plan(const Schedule<K>&) {}

  template <class Arguments>
  void bind(Arguments&, const Context&) {}
};

// Everything a launch needs travels by value, so nothing is uploaded beforehand.
template <class K>
struct Arguments {
  struct Inputs {
    Tokens<K> tokens;
    Weights<K> weights[K::kProducts];
  };

  Inputs inputs[K::max_groups];
  Addresses<K::kProducts> addresses[K::max_groups];
  Schedule<K> schedule;
  typename K::template Workspace<K> workspace;

  template <class Visit>
  DEVICE void for_each_tile(Visit visit) const {
    schedule.for_each_tile(Place<K>::worker(), Place<K>::slice(), visit);
  }

  DEVICE const Cut& start() const { return schedule.cuts[Place<K>::worker()]; }

  DEVICE void prefetch_maps() const {
    const Inputs& first = inputs[group_index<K>(start().group)];
    first.tokens.prefetch();
    for (const auto& weights : first.weights) weights.prefetch();
  }
};

}  // namespace fp4
