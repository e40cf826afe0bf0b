#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

Op unary(std::string name, decltype(Op::call) call, Accuracy accuracy, const Types& types = every_type) {
  return {std::move(name), call, types, accuracy, {between(-7, 7)}, each_of({{3, 67}, {}, {2, 0}})};
}

/// For other values of an op's options.
Op variant(std::string name, decltype(Op::call) call, Accuracy accuracy) {
  return {std::move(name), call, wide_floats, accuracy, {between(-7, 7)}, each_of({{67}})};
}

Layouts rows() {
  Layouts layouts = each_of({{5, 37}, {0, 4}, {4, 0}, {2, 3, 10}, {3, 5000}});
  for (const int64_t size : straddling) layouts.push_back({{3, size}});
  return layouts;
}

}  // namespace

std::vector<Op> table() {
  const Layouts columns = each_of({{5, 37}, {33, 3}, {7, 2, 9}, {1, 16}, {3, 0}});
  return {
      unary("relu", CALL(relu(a)), relative, numbers),  // either zero may stand for -0
      unary("relu6", CALL(relu6(a)), relative),
      unary("leaky_relu", CALL(leaky_relu(a)), relative),
      unary("rrelu", CALL(rrelu(a)), relative),
      unary("elu", CALL(elu(a)), relative),
      unary("selu", CALL(selu(a)), relative),
      unary("celu", CALL(celu(a, 1.5)), relative),
      unary("sigmoid", CALL(sigmoid(a)), relative),
      unary("logsigmoid", CALL(logsigmoid(a)), relative),
      unary("hardsigmoid", CALL(hardsigmoid(a)), absolute),
      unary("hardtanh", CALL(hardtanh(a)), exact),
      unary("softplus", CALL(softplus(a)), relative),
      unary("softsign", CALL(softsign(a)), relative),
      unary("gelu", CALL(gelu(a)), absolute),
      unary("gelu_tanh", CALL(gelu(a, Gelu::tanh)), absolute),
      unary("silu", CALL(silu(a)), relative),
      unary("hardswish", CALL(hardswish(a)), absolute),
      unary("mish", CALL(mish(a)), relative),
      unary("hardshrink", CALL(hardshrink(a)), exact),
      unary("softshrink", CALL(softshrink(a)), relative),
      unary("tanhshrink", CALL(tanhshrink(a)), absolute),
      unary("threshold", CALL(threshold(a, 1, -2)), exact),
      variant("slopes", CALL(Values{leaky_relu(a, 2), rrelu(a, {0.25, 0.5}), elu(a, 0.5), softplus(a, 2, 4)}),
              relative),
      variant("limits", CALL(Values{hardtanh(a, -2, 3), hardshrink(a, 2), softshrink(a, 2)}), relative),

      {"softmax", CALL(softmax(a, -1)), every_type, summed, {small}, each_of({{5, 37}})},
      {"softmax lengths", CALL(softmax(a, -1)), wide_floats, summed, {small}, rows()},
      {"softmax_columns", CALL(softmax(a, 0)), floats, summed, {small}, columns},
      {"log_softmax", CALL(log_softmax(a, 1)), every_type, summed, {small}, columns},
      {"layer_norm",
       CALL(layer_norm(a)),
       every_type,
       summed,
       {small},
       each_of({{5, 37}, {0, 4}, {4, 0}, {3, 1}})},
      {"layer_norm_affine",
       CALL(layer_norm(a, b, c, 1e-3)),
       floats,
       summed,
       {small, small, small},
       {{{5, 37}, {37}, {37}},
        {{3, 4, 17}, {4, 17}, {4, 17}},
        {{2, 1030}, {1030}, {1030}},
        {{64}, {64}, {64}}}},
      {"standardize",
       CALL(standardize(a, {0, 2})),
       floats,
       summed,
       {small},
       each_of({{4, 3, 19}, {9, 17, 1}})},
  };
}

}  // namespace weft::testing
