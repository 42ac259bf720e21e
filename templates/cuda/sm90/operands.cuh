// Tokens come as the board gives them, or already widened by a launch of their own.

#include <type_traits>

template <class K>
using Tokens = std::conditional_t<K::kWidenedBefore, WideTokens<K, kChunkK>, BoardTokens<K>>;
