#pragma once

// What ONNX's attention ops share with those of ONNX Runtime.

#include "ops/common.h"

namespace weft::onnx {

/// [batch, tokens, heads * width] as [batch, heads, tokens, width].
Value heads_apart(const Value& x, int64_t heads);
/// The reverse.
Value heads_joined(const Value& x);

/// Turns the first `width` elements of each head of `x` in pairs, by angles of [batch, tokens, width / 2].
/// The two of a pair are neighbours if they are interleaved, and else half the width apart.
Value rotated(const Value& x, const Value& cosine, const Value& sine, int64_t width, bool is_interleaved);

/// Its operands are [batch, heads, tokens, width].
struct Attention {
  Attention(Value query, Value key, Value value);

  /// Applies a mask of bools, or adds one of floats. If it is shorter than the keys, it hides the rest.
  void apply(const Value& given);
  /// Hides the keys for which `is_seen` is false.
  void restrict(const Value& is_seen);
  /// How far each key lies after each query.
  Value distances() const;

  /// From the fused kernel, unless the scores change in a way that it does not know.
  Value output() const;
  /// The scores when they are scaled, capped and masked; then the probabilities and the output.
  Values stages() const;

  Value query, key, value;
  double scale;
  bool is_causal = false;
  /// The position of the first query among the keys, and the number of keys, for each example or for all.
  std::optional<Value> offset, key_count;
  /// If it is positive, a tanh keeps the magnitude of the scores below it.
  double softcap = 0;
  /// For each head, the score of one more key, whose value is zero.
  std::optional<Value> sinks;
  std::optional<Value> mask;
};

}  // namespace weft::onnx
