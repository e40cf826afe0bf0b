// Each condition is written so that a NaN takes the side that passes it on.

#include "formulas/formula.h"

namespace weft {

using detail::formula;

namespace {

/// `x` above zero, and `alpha * expm1(x * rate)` below. The side that is not taken stays finite, or its
/// gradient would be 0 times infinity.
Value exponential_below(const Value& x, double alpha, double rate = 1) {
  const Value is_above = x > 0;
  return where(is_above, x, alpha * expm1(where(is_above, 0, x) * rate));
}

void expect_ordered(const Scope& scope, double low, double high) {
  if (low > high) scope.fail(fmt::format("the lower bound {} is above the upper bound {}", low, high));
}

}  // namespace

Value relu6(const Operand& x) {
  const Scope scope("relu6", x);
  return clip(x, 0, 6);
}

Value hardtanh(const Operand& x, double low, double high) {
  const Scope scope("hardtanh", x);
  expect_ordered(scope, low, high);
  return clip(x, low, high);
}

Value leaky_relu(const Operand& x, double negative_slope) {
  return formula("leaky_relu", x, [&](Value v) { return where(v > 0, v, v * negative_slope); });
}

Value rrelu(const Operand& x, const RReLUOptions& options) {
  const Scope scope("rrelu", x);
  expect_ordered(scope, options.lower, options.upper);
  return formula("rrelu", x, [&](Value v) {
    if (!options.training) return leaky_relu(v, (options.lower + options.upper) / 2);
    return where(v > 0, v, v * uniform(v.shape(), options.lower, options.upper, {.dtype = v.dtype()}));
  });
}

Value elu(const Operand& x, double alpha) {
  return formula("elu", x, [&](Value v) { return exponential_below(v, alpha); });
}

Value selu(const Operand& x) {
  return formula("selu", x,
                 [](Value v) { return 1.0507009873554805 * exponential_below(v, 1.6732632423543772); });
}

Value celu(const Operand& x, double alpha) {
  const Scope scope("celu", x);
  if (alpha == 0) scope.fail("alpha is 0");
  return formula("celu", x, [&](Value v) { return exponential_below(v, alpha, 1 / alpha); });
}

Value logsigmoid(const Operand& x) {
  return formula(
      "logsigmoid", x, [](Value v) { return -(maximum(-v, 0) + log1p(exp(-abs(v)))); },
      [](Value v, Value) { return sigmoid(-v); });
}

Value hardsigmoid(const Operand& x) {
  return formula("hardsigmoid", x, [](Value v) { return clip(v + 3, 0, 6) / 6; });
}

Value hardswish(const Operand& x) {
  return formula("hardswish", x, [](Value v) { return v * clip(v + 3, 0, 6) / 6; });
}

Value softplus(const Operand& x, double beta, double threshold) {
  const Scope scope("softplus", x);
  if (beta == 0) scope.fail("beta is 0");
  return formula("softplus", x,
                 [&](Value v) { return where(v * beta > threshold, v, logsigmoid(v * -beta) / -beta); });
}

Value softsign(const Operand& x) {
  return formula(
      "softsign", x, [](Value v) { return v / (1 + abs(v)); },
      [](Value v, Value) { return 1 / square(1 + abs(v)); });
}

Value silu(const Operand& x) {
  return formula("silu", x, [](Value v) { return v * sigmoid(v); });
}

Value mish(const Operand& x) {
  return formula("mish", x, [](Value v) { return v * tanh(-logsigmoid(-v)); });
}

Value hardshrink(const Operand& x, double lambda) {
  return formula("hardshrink", x, [&](Value v) { return where(abs(v) <= lambda, 0, v); });
}

Value softshrink(const Operand& x, double lambda) {
  const Scope scope("softshrink", x);
  if (lambda < 0) scope.fail(fmt::format("lambda is {}, which is negative", lambda));
  return formula("softshrink", x,
                 [&](Value v) { return where(abs(v) <= lambda, 0, where(v < 0, v + lambda, v - lambda)); });
}

Value tanhshrink(const Operand& x) {
  return formula("tanhshrink", x, [](Value v) { return v - tanh(v); });
}

Value threshold(const Operand& x, double limit, double value) {
  return formula("threshold", x, [&](Value v) { return where(v <= limit, value, v); });
}

Value layer_norm(const Operand& x, double eps) {
  const Scope scope("layer_norm", x);
  return standardize(x, -1, eps);
}

Value layer_norm(const Operand& x, const Operand& weight, const Operand& bias, double eps) {
  const Scope scope("layer_norm", x);
  const Shape shape = x.type().shape, inner = weight.type().shape;
  if (inner.empty() || inner != bias.type().shape || inner.size() > shape.size() ||
      !std::equal(inner.rbegin(), inner.rend(), shape.rbegin()))
    scope.fail(fmt::format("the weight {} and the bias {} must both have the shape of the last axes of {}",
                           to_string(weight.type()), to_string(bias.type()), to_string(x.type())));
  std::vector<int64_t> axes;
  for (int64_t axis = -std::ssize(inner); axis < 0; ++axis) axes.push_back(axis);
  return formula("layer_norm", x, [&](Value v) { return standardize(v, axes, eps) * weight + bias; });
}

}  // namespace weft
