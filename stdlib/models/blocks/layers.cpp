#include "layers.h"

#include <fmt/core.h>

#include "weft/nn/layers.h"

namespace weft::models {

Projection::Projection(const Weight& weight, const std::optional<Variable>& bias, bool is_transposed,
                       bool is_shared)
    : Layer("Linear"), weight_(weight), bias_(bias), is_transposed_(is_transposed) {
  if (!is_shared)
    own("weight", weight.data());
  else if (weight.blocks.empty())
    parameter("weight", weight.data());
  if (bias) own("bias", *bias);
  declare_linear({weight.shape[is_transposed ? 0 : 1], weight.shape[is_transposed ? 1 : 0], is_transposed,
                  [weight](const Variable& other) { weight.replace(other); }});
}

Projection Projection::load(Checkpoint& file, const std::string& name, int64_t inputs, int64_t outputs,
                            bool has_bias, bool is_transposed) {
  const Weight weight =
      file.take(name + ".weight", is_transposed ? Shape{inputs, outputs} : Shape{outputs, inputs});
  return {weight, has_bias ? std::optional(file.floats(name + ".bias", {outputs})) : std::nullopt,
          is_transposed != weight.is_transposed};
}

Value Projection::forward(Value x) const {
  const Value product = matmul(x, is_transposed_ ? weight_.value() : transpose(weight_.value()));
  return bias_ ? product + *bias_ : product;
}

Value Projection::joined(const std::vector<Projection>& parts, const Value& x) {
  const Projection& first = parts[0];
  const bool are_alike = std::ranges::all_of(parts, [&](const Projection& part) {
    return !part.is_adapted() && !part.is_transposed_ && part.weight_.blocks == first.weight_.blocks &&
           part.weight_.data().dtype() == first.weight_.data().dtype() &&
           part.bias_.has_value() == first.bias_.has_value();
  });
  std::vector<Value> pieces, biases;
  for (const Projection& part : parts) {
    pieces.push_back(are_alike ? Value(part.weight_.data()) : part(x));
    if (part.bias_) biases.emplace_back(*part.bias_);
  }
  if (!are_alike) return concat(pieces, -1);
  const Value rows = concat(pieces);
  const Value product =
      nn::linear(x, first.weight_.blocks.empty() ? rows : Weight::decode_blocks(rows, first.weight_.blocks));
  return biases.empty() ? product : product + concat(biases);
}

Norm::Norm(Checkpoint& file, const std::string& name, int64_t width, double eps, bool is_rms)
    : Layer(is_rms ? "RMSNorm" : "LayerNorm"),
      weight(own("weight", file.floats(name + ".weight", {width}))),
      eps(eps) {
  if (!is_rms) bias = own("bias", file.floats(name + ".bias", {width}));
}

Value Norm::forward(Value x) const {
  if (bias) return layer_norm(x, eps) * weight + *bias;
  return x * rsqrt(mean(x * x, -1, /*keepdim=*/true) + eps) * weight;
}

nn::Lambda activation(const Json& name, const std::string& otherwise) {
  const std::string kind = name.text(otherwise);
  if (kind == "silu" || kind == "swish") return {"SiLU", [](Value x) { return silu(x); }};
  if (kind == "relu") return {"ReLU", [](Value x) { return relu(x); }};
  if (kind == "gelu") return {"GELU", [](Value x) { return gelu(x); }};
  if (kind == "gelu_new" || kind == "gelu_pytorch_tanh" || kind == "gelu_fast")
    return {"GELU", [](Value x) { return gelu(x, Gelu::tanh); }};
  name.refuse("silu, swish, relu, gelu, gelu_new, gelu_fast or gelu_pytorch_tanh");
}

double probability(const Json& value, double otherwise) {
  const double share = value.number(otherwise);
  if (share < 0 || share > 1) value.fail(fmt::format("expected a probability, found {}", share));
  return share;
}

int64_t depth_of(const Json& heads, int64_t width, std::string_view name) {
  if (width % heads.size() != 0)
    heads.fail(fmt::format("{} does not divide {}, {}", heads.size(), name, width));
  return width / heads.size();
}

}  // namespace weft::models
