#pragma once

#include "bands.cuh"
#include "gemm.cuh"

namespace fp4::sm90 {

// For rows that write a copy of A. Only a call of one group is cut into bands.
template <class Row>
struct BandedLauncher : Launcher<Row> {
  using Base = Launcher<Row>;

  static WorkspaceBytes workspace_bytes(const Extent* extents, int groups) {
    if (groups != 1) return Base::workspace_bytes(extents, groups);
    const Extent band{band_tokens(*extents), extents->n, extents->k};
    return Base::workspace_bytes(&band, 1);
  }

  void run(const void* addresses, const Extent* extents, int groups, const Context& context) {
    if (groups != 1) return Base::run(addresses, extents, groups, context);
    const auto [m, n, k] = *extents;
    const int tokens = band_tokens(*extents);
    auto at = *static_cast<const Addresses<Row::Epilogue::kProducts>*>(addresses);
    for (int token = 0; token < m; token += tokens) {
      const Extent band{smaller(tokens, m - token), n, k};
      Base::run(&at, &band, 1, context);
      Row::Format::skip_tokens(at, int64_t{band.m} * k);
      at.c += int64_t{band.m} * n;
    }
  }
};

}  // namespace fp4::sm90
