#pragma once

#include "weft/ops/axes.h"

namespace weft {

Value relu(const Operand& x);
/// `relu` that stops at 6.
Value relu6(const Operand& x);
Value leaky_relu(const Operand& x, double negative_slope = 0.01);

struct RReluOptions {
  double lower = 1.0 / 8, upper = 1.0 / 3;
  /// Whether each negative slope is drawn from `[lower, upper)`, or is their mean.
  bool training = false;
};
Value rrelu(const Operand& x, const RReluOptions& options = {});

Value elu(const Operand& x, double alpha = 1);
Value selu(const Operand& x);
Value celu(const Operand& x, double alpha = 1);
Value sigmoid(const Operand& x);
Value logsigmoid(const Operand& x);
Value hardsigmoid(const Operand& x);
Value hardtanh(const Operand& x, double low = -1, double high = 1);
/// `log(1 + exp(beta * x)) / beta`, and `x` itself once `beta * x` is above the threshold.
Value softplus(const Operand& x, double beta = 1, double threshold = 20);
Value softsign(const Operand& x);

enum class Gelu : uint8_t { erf, tanh };
Value gelu(const Operand& x, Gelu form = Gelu::erf);

Value silu(const Operand& x);
Value hardswish(const Operand& x);
Value mish(const Operand& x);
Value hardshrink(const Operand& x, double lambda = 0.5);
Value softshrink(const Operand& x, double lambda = 0.5);
Value tanhshrink(const Operand& x);
/// `value` where `x` is at most `limit`, and `x` elsewhere.
Value threshold(const Operand& x, double limit, double value);

Value softmax(const Operand& x, int64_t axis);
Value log_softmax(const Operand& x, int64_t axis);

/// `(x - mean) / sqrt(variance + eps)` over the axes, with the biased variance.
Value standardize(const Operand& x, const Axes& axes, double eps = 1e-5);
/// `standardize` over the last axis.
Value layer_norm(const Operand& x, double eps = 1e-5);
/// `standardize` over the last axes, which have the shape of `weight` and `bias`; then times one, plus the
/// other.
Value layer_norm(const Operand& x, const Operand& weight, const Operand& bias, double eps = 1e-5);

}  // namespace weft
