#pragma once

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// `x @ transpose(weight) + bias` along the last axis.
Value linear(const Operand& x, const Operand& weight, const std::optional<Operand>& bias = {});

/// The options of `Linear`.
struct LinearOptions {
  bool bias = true;               ///< Whether each output adds one.
  DType dtype = default_dtype();  ///< Of the parameters.
};

/// `linear`, with parameters that start uniform within `1 / sqrt(in_features)`.
class Linear : public Layer {
 public:
  /// Maps [..., in_features] to [..., out_features].
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});
  /// A layer that is tied to another's weight, as a language model's head is to its embedding.
  explicit Linear(const Variable& shared_weight, bool has_bias = false);
  Value forward(Value x) const override;

  Variable weight;               ///< [out_features, in_features]
  std::optional<Variable> bias;  ///< [out_features]
};

/// The options of `Embedding`.
struct EmbeddingOptions {
  std::optional<int64_t> padding_idx;  ///< A row that starts as zeros and gets no gradient.
  DType dtype = default_dtype();       ///< Of the weight.
  /// Whether optimisers update only the rows that a step looks up, so that it does not cost the whole table.
  bool sparse = false;
};

/// Maps each integer to a row of `weight`, which starts standard normal. One out of range fails the run.
class Embedding : public Layer {
 public:
  /// Maps integers in `[0, num_embeddings)`, of any shape, to [..., embedding_dim].
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options = {});
  /// A layer that is tied to another's weight.
  explicit Embedding(const Variable& shared_weight, std::optional<int64_t> padding_idx = {});
  Value forward(Value ids) const override;

  Variable weight;  ///< [num_embeddings, embedding_dim]

 private:
  std::optional<int64_t> padding_;
};

/// Zeroes each element with probability `p`, and divides the others by `1 - p`.
Value dropout(const Operand& x, double p, bool training = true);

/// `dropout` in training mode.
class Dropout : public Layer {
 public:
  /// `p` is the probability of a zero. Throws unless it is in [0, 1].
  explicit Dropout(double p = 0.5);
  Value forward(Value x) const override;

 private:
  double p_;
};

/// Merges neighbouring axes into one; by default all but the batch.
struct Flatten : Lambda {
  /// From `start_dim` to `end_dim`, both included.
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1);
};

/// Returns its input.
struct Identity : Lambda {
  Identity();
};

}  // namespace weft::nn
