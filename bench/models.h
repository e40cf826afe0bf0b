#pragma once

// The networks of the benchmarks, written as a user would. harness/models.py makes their weights.

#include <functional>
#include <string>

#include "weft/value.h"

namespace weft::bench {

/// The variable with this name and shape.
using Weights = std::function<Variable(const std::string& name, const Shape& shape)>;

/// 784-256-64-10.
Value mlp(const Weights& weights, Value x);

/// For [batch, 3, 224, 224] and 1,000 classes, or with `is_small` a 3x3 stem without a pool and 10 classes.
Value resnet18(const Weights& weights, Value x, bool is_small, bool is_training);

/// Two convolutions with batch norm, ReLU and a pool, then a linear layer, for [batch, 1, 28, 28]. It is in
/// training.
Value small_cnn(const Weights& weights, Value x);

/// A transformer layer on [batch, tokens, width] with its norms after the sums. Attention is spelled out.
Value encoder_layer(const Weights& weights, const std::string& name, Value x, int64_t heads = 4,
                    bool has_gelu = false);

/// BERT with six of those at width 384, for the token numbers [batch, tokens].
Value minilm(const Weights& weights, const Value& ids);

/// Four at width 256, and a linear layer on the mean token.
Value encoder(const Weights& weights, Value x);

}  // namespace weft::bench
