#pragma once

#include <optional>
#include <utility>

#include "weft/nn/module.h"

namespace weft::nn {

/// The options of `KeyValueCache`.
struct KeyValueCacheOptions {
  Shape batch;  ///< The axes in front of the heads. All of their sequences are at one position.
  std::optional<int64_t> value_depth;  ///< The width of a value; by default that of a key.
  DType dtype = default_dtype();       ///< How keys and values are stored, whatever type they come in.
};

/// The keys and values that one attention has seen, in two variables that are updated in place. The position
/// is a run-time integer, so a graph compiles once for all positions, and entries for different numbers of
/// tokens share the cache.
///
///     nn::KeyValueCache cache(/*heads=*/4, /*capacity=*/2048, /*depth=*/64);
///     auto step = jit([&](Value q, Value k, Value v, Value at) { return cache.attend(q, k, v, at); });
///
/// Nothing after the newest token is read. So a new sequence just starts at position 0, and a chunk may be
/// padded at its end if the next one starts at the padding.
class KeyValueCache : public Module {
 public:
  /// Room for `capacity` tokens. `heads` counts those of keys and values, and `depth` is the width of a key.
  KeyValueCache(int64_t heads, int64_t capacity, int64_t depth, const KeyValueCacheOptions& options = {});

  /// Stores `key` and `value`, [batch..., heads, tokens, depth], from `position` on, and returns the whole
  /// cache in their types. If they do not fit, the run fails and changes no variable.
  std::pair<Value, Value> update(const Operand& key, const Operand& value, const Operand& position) const;

  /// `update`, and then the attention of each new token's query to that token and all before it. A group of
  /// query heads may share one head of the cache. `scale` is by default 1 / sqrt(depth).
  Value attend(const Operand& query, const Operand& key, const Operand& value, const Operand& position,
               std::optional<double> scale = {}) const;

  /// The most tokens that it holds.
  int64_t capacity() const { return keys.shape().end()[-2]; }

  /// [batch..., heads, capacity, depth], with `value_depth` for values. They are no part of `state`.
  Variable keys, values;
};

/// The size of a `PagedKeyValueCache`.
struct PagedCacheOptions {
  int64_t pages = 0;              ///< For all sequences together.
  int64_t page_size = 16;         ///< The tokens in a page.
  DType dtype = default_dtype();  ///< How keys and values are stored, whatever type they come in.
};

/// Where the sequences of a run lie in a `PagedKeyValueCache`.
struct PageTable {
  /// Integers, [sequences, most pages]: the pages of each sequence in order. Those that it has not reached
  /// may be any page.
  Value pages;
  Value positions;  ///< Integers, [sequences]: that of each sequence's first new token.

  /// The position of each of so many new tokens, as i64[sequences, tokens].
  Value positions_of(int64_t tokens) const;
};

/// The keys and values of many sequences, each at a position of its own, in a pool of pages. The caller deals
/// the pages out, so sequences may come and go, and those that start alike may share the pages that they only
/// read.
class PagedKeyValueCache : public Module {
 public:
  /// `heads` counts those of keys and values, and `depth` is the width of either.
  PagedKeyValueCache(int64_t heads, int64_t depth, const PagedCacheOptions& options);

  /// As `KeyValueCache::attend`, for [sequences, heads, tokens, depth]. Sequences and tokens may be bounded
  /// axes. If a token lies past its sequence's pages, the run fails and changes no variable.
  Value attend(const Operand& query, const Operand& key, const Operand& value, const PageTable& table,
               std::optional<double> scale = {}) const;

  /// [heads, pages + 1, page_size, depth], where the last page takes the padding of bounded axes. They are no
  /// part of `state`.
  Variable keys, values;
};

}  // namespace weft::nn
