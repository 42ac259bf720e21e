#pragma once

#include "../gemm/arguments.cuh"

// Global memory that a launch fills and reads back. No result in it serves a later launch.

namespace fp4::sm90 {

// The start of the workspace's state. Words that CTAs poll have a cache line each.
struct alignas(256) StateHeader {
  alignas(128) uint32_t token_copy_barrier;
  alignas(128) uint32_t partials_barrier;
  alignas(128) uint32_t launches;  // with Stream-K, in units of 256
  uint32_t cleared_units;          // of the partials, since the epoch was last 1
};
static_assert(sizeof(StateHeader) == 512);

// Takes `count` items from the front of a buffer.
template <class T>
T* carve(Buffer& buffer, size_t count = 1) {
  if (count * sizeof(T) > buffer.bytes) throw "the workspace is too small";
  T* items = reinterpret_cast<T*>(aligned(buffer.address));
  buffer.address += count * sizeof(T);
  buffer.bytes -= count * sizeof(T);
  return items;
}

// The steps that a dequantiser may add to the kernel, each on the warps that it names.
struct DequantiserBase : NoWorkspace {
  template <class Arguments, class Shared>
  DEVICE void run_consumer_warp(const Arguments&, Shared&, int) const {}

  template <class Arguments, class Shared>
  DEVICE void run_dequant_warp(const Arguments&, Shared&, int) const {}

  template <class Arguments, class Shared>
  DEVICE void run_sync_warp(const Arguments&, Shared&) const {}
};

// The two policies that may use the caller's workspace.
template <class K>
struct WorkspaceUsers {
  using Partials = typename Reduction<K>::Workspace;
  using Dequantiser = typename K::template Dequantiser<K>;

  static constexpr bool kCooperative = Partials::kCooperative || Dequantiser::kCooperative;

  Partials partials;
  Dequantiser dequantiser;

  static WorkspaceBytes bytes(const Extent* extents, int groups) {
    return {sizeof(StateHeader) + Partials::bytes(extents, groups).state,
            Dequantiser::bytes(extents, groups).scratch};
  }

  void plan(const Schedule<K>& schedule) {
    partials.plan(schedule);
    dequantiser.plan(schedule);
  }

  void bind(Arguments<K>& arguments, const Context& context) {
    partials.bind(arguments, context);
    dequantiser.bind(arguments, context);
  }
};

}  // namespace fp4::sm90
