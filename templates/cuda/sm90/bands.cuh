// Workers read the wide copy at different places, so one that L2 cannot hold would come from memory
// again for every strip. A taller matrix is multiplied in bands of tokens, with a launch for each.

constexpr int64_t kBandBytes = 16 << 20;  // measured; L2 also has weights to hold
constexpr int kBandStep = 128;            // at which scales, too, can be cut

template <class Row>
static const char* launch_in_bands(const void* addresses, const Extent* extents, int groups,
                                   int device) {
  if (groups != 1) return launch<Row>(addresses, extents, groups, device);
  const auto [m, n, k] = extents[0];
  const int most = larger<int>(kBandBytes / 2 / k / kBandStep, 1) * kBandStep;
  const int band = m > most ? round_up(ceil_div(m, ceil_div(m, most)), kBandStep) : m;

  auto at = *static_cast<const Addresses<Row::products>*>(addresses);
  for (int token = 0; token < m; token += band) {
    const Extent extent{smaller(band, m - token), n, k};
    if (const char* error = launch<Row>(&at, &extent, 1, device)) return error;
    skip_tokens(at, int64_t{extent.m} * k), at.c += int64_t{extent.m} * n;
  }
  return nullptr;
}
