// The tensor cores take both operands as the board gives them.

template <class K>
using Tokens = BoardTokens<K>;
