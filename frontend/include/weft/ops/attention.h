#pragma once

#include <optional>

#include "weft/ops/random.h"

namespace weft {

/// Which keys each query sees, and how they are weighed.
struct AttentionOptions {
  /// Broadcast to the scores, [batch..., heads, queries, keys]. Bools say which keys a query sees; floats are
  /// added, and have a gradient.
  std::optional<Operand> mask;
  /// Whether query `i` sees only the keys up to `i + query_offset`.
  bool is_causal = false;
  /// The position of the first query among the keys, as when they are a cache. Integers, broadcast to
  /// [batch..., heads].
  std::optional<Operand> query_offset;
  /// How many keys there are. The rest are not read, and take no time.
  /// Integers, broadcast to [batch..., heads]; one outside `[0, keys]` fails the run.
  std::optional<Operand> key_length;
  /// The factor of each product; by default 1 / sqrt(depth).
  std::optional<double> scale;
  /// The probability with which each weight is dropped; the others are scaled up.
  double dropout = 0;
  Generator generator = Generator::global();  ///< for the dropout
};

/// `softmax(query @ transpose(key) * scale + mask) @ value`, as one kernel that never stores the scores; so
/// is its gradient. The operands are [batch..., heads, queries, depth], [batch..., heads, keys, depth] and
/// [batch..., heads, keys, width]. Their leading axes are broadcast, and a group of neighbouring query heads
/// may share one head of keys and values. A query that sees no key gives zeros.
///
///     Value y = scaled_dot_product_attention(q, k, v, {.is_causal = true});
Value scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                   const AttentionOptions& options = {});

}  // namespace weft
