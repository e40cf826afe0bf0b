#pragma once

// The smallest parts of a pretrained model. Their weights stay in the type that the file has.

#include "models/checkpoint/checkpoint.h"
#include "weft/nn/module.h"

namespace weft::models {

/// The type that values of this one are computed in.
inline Value widened(const Value& x) { return cast(x, x.dtype() == f64 ? f64 : f32); }

/// A linear layer.
class Projection : public nn::Layer {
 public:
  /// With `is_transposed` the weight is [inputs, outputs]. With `is_shared` it is another layer's.
  Projection(const Weight& weight, const std::optional<Variable>& bias, bool is_transposed = false,
             bool is_shared = false);
  /// From NAME.weight and NAME.bias.
  static Projection load(Checkpoint& file, const std::string& name, int64_t inputs, int64_t outputs,
                         bool has_bias, bool is_transposed = false);

  Value forward(Value x) const override;
  /// The results of several side by side. Where their weights can be joined, that is one pass over the input.
  static Value joined(const std::vector<Projection>& parts, const Value& x);

 private:
  Weight weight_;
  std::optional<Variable> bias_;
  bool is_transposed_;
};

/// An embedding.
struct Table : nn::Layer {
  explicit Table(const Weight& rows) : Layer("Embedding"), weight(rows) { own("weight", rows.data()); }
  Value forward(Value ids) const override { return widened(index_select(weight.value(), 0, ids)); }

  Weight weight;
};

/// A layer norm, or with `is_rms` an RMS norm, which has no bias.
struct Norm : nn::Layer {
  Norm(Checkpoint& file, const std::string& name, int64_t width, double eps, bool is_rms = false);
  Value forward(Value x) const override;

  Variable weight;
  std::optional<Variable> bias;
  double eps;
};

/// The activation of this name in `transformers`.
nn::Lambda activation(const Json& name, const std::string& otherwise);

/// A probability of dropout in a configuration.
double probability(const Json& value, double otherwise);

/// The depth of each of so many `heads`. Throws unless they divide the width, which is the member `name`.
int64_t depth_of(const Json& heads, int64_t width, std::string_view name);

}  // namespace weft::models
