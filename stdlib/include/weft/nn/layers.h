#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "weft/nn/module.h"

namespace weft::nn {

struct LinearOptions {
  bool bias = true;
  DType dtype = f32;
};

/// `x @ transpose(weight) + bias` along the last axis. Both start uniform within `1 / sqrt(in_features)`,
/// drawn from the global generator.
class Linear : public Layer {
 public:
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});
  Value forward(Value x) const override;

  /// [out_features, in_features]
  Variable weight;
  /// [out_features]
  std::optional<Variable> bias;
};

class ReLU : public Layer {
 public:
  Value forward(Value x) const override;
};

/// Layers in a row, named "0", "1", ...
class Sequential : public Layer {
 public:
  template <std::derived_from<Layer>... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  template <std::derived_from<Layer> Next>
  void append(Next layer) {
    layers_.push_back(std::make_shared<Next>(child(std::to_string(layers_.size()), std::move(layer))));
  }

  size_t size() const { return layers_.size(); }
  const Layer& operator[](size_t position) const { return *layers_.at(position); }
  Value forward(Value x) const override;

 private:
  std::vector<std::shared_ptr<const Layer>> layers_;
};

}  // namespace weft::nn
