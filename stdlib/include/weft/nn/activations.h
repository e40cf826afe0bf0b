#pragma once

// The functions of weft/ops/activation.h as layers.

#include "weft/nn/module.h"

namespace weft::nn {

/// The first half of an axis times the sigmoid of the second.
Value glu(const Operand& x, int64_t dim = -1);

/// `max(x, 0)`.
struct ReLU : Lambda {
  ReLU();
};

/// `clip(x, 0, 6)`.
struct ReLU6 : Lambda {
  ReLU6();
};

/// `x` above 0, and a line through 0 below.
struct LeakyReLU : Lambda {
  /// `negative_slope * x` below 0.
  explicit LeakyReLU(double negative_slope = 0.01);
};

/// `x` above 0, and an exponential that levels off below.
struct ELU : Lambda {
  /// `alpha * (exp(x) - 1)` below 0.
  explicit ELU(double alpha = 1);
};

/// About `1.0507 * elu(x, 1.6733)`.
struct SELU : Lambda {
  SELU();
};

/// An `ELU` whose slope is continuous at 0 for any `alpha`.
struct CELU : Lambda {
  /// `alpha * (exp(x / alpha) - 1)` below 0. `alpha` must not be 0.
  explicit CELU(double alpha = 1);
};

/// `1 / (1 + exp(-x))`.
struct Sigmoid : Lambda {
  Sigmoid();
};

/// `log(sigmoid(x))`, without overflow.
struct LogSigmoid : Lambda {
  LogSigmoid();
};

/// `clip(x + 3, 0, 6) / 6`.
struct Hardsigmoid : Lambda {
  Hardsigmoid();
};

/// The hyperbolic tangent.
struct Tanh : Lambda {
  Tanh();
};

/// `x`, clipped to a range.
struct Hardtanh : Lambda {
  /// `min_val` must not be above `max_val`.
  explicit Hardtanh(double min_val = -1, double max_val = 1);
};

/// A smooth `ReLU`: `log(1 + exp(beta * x)) / beta`.
struct Softplus : Lambda {
  /// It is `x` itself once `beta * x` is above `threshold`. `beta` must not be 0.
  explicit Softplus(double beta = 1, double threshold = 20);
};

/// `x / (1 + abs(x))`.
struct Softsign : Lambda {
  Softsign();
};

/// `x` times the standard normal distribution function of `x`.
struct GELU : Lambda {
  /// `Gelu::erf` is exact, and `Gelu::tanh` an approximation.
  explicit GELU(Gelu form = Gelu::erf);
};

/// `x * sigmoid(x)`.
struct SiLU : Lambda {
  SiLU();
};

/// `x * clip(x + 3, 0, 6) / 6`.
struct Hardswish : Lambda {
  Hardswish();
};

/// `x * tanh(softplus(x))`.
struct Mish : Lambda {
  Mish();
};

/// Zeroes small elements, and leaves the others alone.
struct Hardshrink : Lambda {
  /// An element is small if `abs(x) <= lambda`.
  explicit Hardshrink(double lambda = 0.5);
};

/// Moves each element towards 0, and no further.
struct Softshrink : Lambda {
  /// `lambda` is how far, and must not be negative.
  explicit Softshrink(double lambda = 0.5);
};

/// `x - tanh(x)`.
struct Tanhshrink : Lambda {
  Tanhshrink();
};

/// Replaces the elements up to a limit.
struct Threshold : Lambda {
  /// `value` where `x` is at most `limit`, and `x` elsewhere.
  Threshold(double limit, double value);
};

/// `exp(x) / sum(exp(x))`.
struct Softmax : Lambda {
  /// The sum is along the axis `dim`.
  explicit Softmax(int64_t dim);
};

/// `x - log(sum(exp(x)))`.
struct LogSoftmax : Lambda {
  /// The sum is along the axis `dim`.
  explicit LogSoftmax(int64_t dim);
};

/// `glu` as a layer.
struct GLU : Lambda {
  /// It halves the axis `dim`, whose extent must be even.
  explicit GLU(int64_t dim = -1);
};

/// Another spelling of `Hardsigmoid`.
using HardSigmoid = Hardsigmoid;
/// Another spelling of `Hardswish`.
using HardSwish = Hardswish;
/// Another spelling of `Hardtanh`.
using HardTanh = Hardtanh;

/// A leaky ReLU whose slopes are random in training mode.
class RReLU : public Layer {
 public:
  /// Each element's slope is drawn from `[lower, upper)`; in eval mode it is their mean.
  explicit RReLU(double lower = 1.0 / 8, double upper = 1.0 / 3);
  Value forward(Value x) const override;

 private:
  double lower_, upper_;
};

/// A leaky ReLU that learns one slope, or one for each channel of [batch, channels, ...].
class PReLU : public Layer {
 public:
  /// `num_parameters` is 1 or the number of channels. Each slope starts as `init`.
  explicit PReLU(int64_t num_parameters = 1, double init = 0.25, DType dtype = default_dtype());
  Value forward(Value x) const override;

  Variable weight;  ///< The slopes: [num_parameters]
};

}  // namespace weft::nn
