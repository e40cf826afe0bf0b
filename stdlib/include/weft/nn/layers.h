#pragma once

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// `x @ transpose(weight) + bias` along the last axis.
Value linear(const Operand& x, const Operand& weight, const std::optional<Operand>& bias = {});

struct LinearOptions {
  bool bias = true;
  DType dtype = default_dtype();
};

/// `linear`, with parameters that start uniform within `1 / sqrt(in_features)`.
class Linear : public Layer {
 public:
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});
  /// A layer that is tied to another's weight, as a language model's head is to its embedding.
  explicit Linear(const Variable& shared_weight, bool has_bias = false);
  Value forward(Value x) const override;

  /// [out_features, in_features]
  Variable weight;
  /// [out_features]
  std::optional<Variable> bias;
};

struct EmbeddingOptions {
  /// A row that starts as zeros and gets no gradient.
  std::optional<int64_t> padding_idx;
  DType dtype = default_dtype();
};

/// Maps each integer to a row of `weight`, which starts standard normal. One out of range fails the run.
class Embedding : public Layer {
 public:
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options = {});
  /// A layer that is tied to another's weight.
  explicit Embedding(const Variable& shared_weight, std::optional<int64_t> padding_idx = {});
  Value forward(Value ids) const override;

  /// [num_embeddings, embedding_dim]
  Variable weight;

 private:
  std::optional<int64_t> padding_;
};

/// Zeroes each element with probability `p`, and divides the others by `1 - p`.
Value dropout(const Operand& x, double p, bool training = true);

/// `dropout` in training mode.
class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Value forward(Value x) const override;

 private:
  double p_;
};

struct Flatten : Lambda {
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1);
};

struct Identity : Lambda {
  Identity();
};

}  // namespace weft::nn
