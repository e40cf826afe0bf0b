#pragma once

#include "weft/ops/axes.h"

namespace weft {

/// `maximum(x, 0)`.
Value relu(const Operand& x);
/// `relu` that stops at 6.
Value relu6(const Operand& x);
/// `x` above 0, and `negative_slope * x` elsewhere.
Value leaky_relu(const Operand& x, double negative_slope = 0.01);

/// The slopes of `rrelu`.
struct RReLUOptions {
  double lower = 1.0 / 8, upper = 1.0 / 3;  ///< the range of the slope below 0
  /// Whether each negative slope is drawn from `[lower, upper)`, or is their mean.
  bool training = false;
};
/// `leaky_relu`, in training with a slope for each element from the global generator.
Value rrelu(const Operand& x, const RReLUOptions& options = {});

/// `x` above 0, and `alpha * (exp(x) - 1)` elsewhere.
Value elu(const Operand& x, double alpha = 1);
/// `1.0507 * elu(x, 1.6733)`, with both constants in full precision.
Value selu(const Operand& x);
/// `x` above 0, and `alpha * (exp(x / alpha) - 1)` elsewhere. Throws if `alpha` is 0.
Value celu(const Operand& x, double alpha = 1);
/// `1 / (1 + exp(-x))`.
Value sigmoid(const Operand& x);
/// `log(sigmoid(x))` without overflow.
Value logsigmoid(const Operand& x);
/// `clip(x + 3, 0, 6) / 6`.
Value hardsigmoid(const Operand& x);
/// `clip(x, low, high)`. Throws if `low` is above `high`.
Value hardtanh(const Operand& x, double low = -1, double high = 1);
/// `log(1 + exp(beta * x)) / beta`, and `x` itself once `beta * x` is above the threshold.
Value softplus(const Operand& x, double beta = 1, double threshold = 20);
/// `x / (1 + abs(x))`.
Value softsign(const Operand& x);

/// The exact form of `gelu`, or `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.
enum class Gelu : uint8_t { erf, tanh };
/// `x / 2 * (1 + erf(x / sqrt(2)))`, or its approximation.
Value gelu(const Operand& x, Gelu form = Gelu::erf);

/// `x * sigmoid(x)`.
Value silu(const Operand& x);
/// `x * hardsigmoid(x)`.
Value hardswish(const Operand& x);
/// `x * tanh(log(1 + exp(x)))`.
Value mish(const Operand& x);
/// 0 where `abs(x)` is at most `lambda`, and `x` elsewhere.
Value hardshrink(const Operand& x, double lambda = 0.5);
/// `x` moved toward 0 by `lambda`, but not past it. Throws if `lambda` is negative.
Value softshrink(const Operand& x, double lambda = 0.5);
/// `x - tanh(x)`.
Value tanhshrink(const Operand& x);
/// `value` where `x` is at most `limit`, and `x` elsewhere.
Value threshold(const Operand& x, double limit, double value);

/// `exp(x) / sum(exp(x))` along an axis, without overflow.
Value softmax(const Operand& x, int64_t axis);
/// `x - logsumexp(x)` along an axis.
Value log_softmax(const Operand& x, int64_t axis);

/// `(x - mean) / sqrt(variance + eps)` over the axes, with the biased variance.
Value standardize(const Operand& x, const Axes& axes, double eps = 1e-5);
/// `standardize` over the last axis.
Value layer_norm(const Operand& x, double eps = 1e-5);
/// `standardize` over the last axes, which have the shape of `weight` and `bias`; then times one, plus the
/// other.
Value layer_norm(const Operand& x, const Operand& weight, const Operand& bias, double eps = 1e-5);

}  // namespace weft
