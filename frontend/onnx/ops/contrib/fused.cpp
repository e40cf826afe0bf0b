// Products and activations that ONNX Runtime's optimiser has joined.

#include "ops/contrib/common.h"
#include "ops/geometry.h"

namespace weft::onnx {
namespace {

/// The names of the parameters of the node's activation, which is an op of ONNX.
std::vector<std::string> parameters_of(const Node& node) {
  static const std::map<std::string, std::vector<std::string>> table{{"", {}},
                                                                     {"Clip", {"min", "max"}},
                                                                     {"Elu", {"alpha"}},
                                                                     {"HardSigmoid", {"alpha", "beta"}},
                                                                     {"HardSwish", {}},
                                                                     {"LeakyRelu", {"alpha"}},
                                                                     {"Relu", {}},
                                                                     {"Selu", {"alpha", "gamma"}},
                                                                     {"Sigmoid", {}},
                                                                     {"Softplus", {}},
                                                                     {"Softsign", {}},
                                                                     {"Tanh", {}},
                                                                     {"ThresholdedRelu", {"alpha"}}};
  const auto found = table.find(node.text("activation", ""));
  if (found == table.end()) fail("weft lacks its activation '{}'", node.text("activation"));
  return found->second;
}

Value activated(const Node& node, const Value& x, const Attributes& parameters) {
  const std::string op = node.text("activation", "");
  return op.empty() ? x : apply_op(node, op, {{x}}, parameters)[0];
}

Value fused_convolution(const Node& node) {
  const std::vector<std::string> names = parameters_of(node);
  const std::vector<double> numbers = node.numbers("activation_params");
  if (numbers.size() < names.size())
    fail("expected {} activation_params, found {}", names.size(), numbers.size());
  Attributes parameters;
  for (size_t i = 0; i < names.size(); ++i) parameters[names[i]] = numbers[i];
  return activated(node, with_bias(convolve(node, node[0], node[1], node.optional(2)), node, 3), parameters);
}

Value fused_gemm(const Node& node) {
  Attributes parameters;
  for (const std::string& name : parameters_of(node))
    if (node.has("activation_" + name)) parameters[name] = node.number("activation_" + name);
  return activated(node, find_op("Gemm")->lowering(node)[0], parameters);
}

Value fused_matmul(const Node& node) {
  const auto factor = [&](size_t input, const std::string& letter) {
    Value x = node[input];
    // The first axis is that of the rows, and goes behind those of the batch.
    if (node.integer("transBatch" + letter, 0) != 0)
      x = permute(of_rank(x, 3, true), count_up(1, x.rank() - 1) + Shape{0, x.rank() - 1});
    return widened(node.integer("trans" + letter, 0) != 0 && x.rank() > 1 ? transpose(x) : x);
  };
  const Value left = factor(0, "A"), product = matmul(left, factor(1, "B"));
  const double alpha = node.number("alpha", 1);
  return as(alpha == 1 ? product : product * alpha, node[0].dtype());
}

Op biased_gelu(std::string_view name, Gelu form) {
  return {name, "", [=](const Node& node) {
            return as(gelu(with_bias(widened(node[0]), node, 1), form), node[0].dtype());
          }};
}

Value quick_gelu(const Node& node) {
  const Value x = widened(node[0]);
  const double alpha = node.number("alpha", 1.702F);
  return as(alpha == 1 ? silu(x) : x * sigmoid(x * alpha), node[0].dtype());
}

}  // namespace

Ops contrib_fused_ops() {
  return {
      {"com.microsoft.FusedConv",
       "activation activation_params auto_pad dilations group kernel_shape pads strides", fused_convolution},
      {"com.microsoft.FusedGemm",
       "activation activation_alpha activation_beta activation_gamma alpha beta transA transB", fused_gemm},
      {"com.microsoft.FusedMatMul", "alpha transA transB transBatchA transBatchB", fused_matmul},
      {"com.microsoft.TransposeMatMul", "alpha transA transB", fused_matmul},
      biased_gelu("com.microsoft.Gelu", Gelu::erf),
      biased_gelu("com.microsoft.BiasGelu", Gelu::erf),
      biased_gelu("com.microsoft.FastGelu", Gelu::tanh),
      {"com.microsoft.QuickGelu", "alpha", quick_gelu},
  };
}

}  // namespace weft::onnx
