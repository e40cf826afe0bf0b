#pragma once

// The functions of weft/ops/activation.h as layers.

#include "weft/nn/module.h"

namespace weft::nn {

/// The first half of an axis times the sigmoid of the second.
Value glu(const Operand& x, int64_t dim = -1);

// clang-format off
struct ReLU : Lambda { ReLU(); };
struct ReLU6 : Lambda { ReLU6(); };
struct LeakyReLU : Lambda { explicit LeakyReLU(double negative_slope = 0.01); };
struct ELU : Lambda { explicit ELU(double alpha = 1); };
struct SELU : Lambda { SELU(); };
struct CELU : Lambda { explicit CELU(double alpha = 1); };
struct Sigmoid : Lambda { Sigmoid(); };
struct LogSigmoid : Lambda { LogSigmoid(); };
struct Hardsigmoid : Lambda { Hardsigmoid(); };
struct Tanh : Lambda { Tanh(); };
struct Hardtanh : Lambda { explicit Hardtanh(double min_val = -1, double max_val = 1); };
struct Softplus : Lambda { explicit Softplus(double beta = 1, double threshold = 20); };
struct Softsign : Lambda { Softsign(); };
struct GELU : Lambda { explicit GELU(Gelu form = Gelu::erf); };
struct SiLU : Lambda { SiLU(); };
struct Hardswish : Lambda { Hardswish(); };
struct Mish : Lambda { Mish(); };
struct Hardshrink : Lambda { explicit Hardshrink(double lambda = 0.5); };
struct Softshrink : Lambda { explicit Softshrink(double lambda = 0.5); };
struct Tanhshrink : Lambda { Tanhshrink(); };
struct Threshold : Lambda { Threshold(double limit, double value); };
struct Softmax : Lambda { explicit Softmax(int64_t dim); };
struct LogSoftmax : Lambda { explicit LogSoftmax(int64_t dim); };
struct GLU : Lambda { explicit GLU(int64_t dim = -1); };
// clang-format on

using HardSigmoid = Hardsigmoid;
using HardSwish = Hardswish;
using HardTanh = Hardtanh;

/// Its slopes are random in training mode.
class RReLU : public Layer {
 public:
  explicit RReLU(double lower = 1.0 / 8, double upper = 1.0 / 3);
  Value forward(Value x) const override;

 private:
  double lower_, upper_;
};

/// A leaky ReLU that learns one slope, or one for each channel of [batch, channels, ...].
class PReLU : public Layer {
 public:
  explicit PReLU(int64_t num_parameters = 1, double init = 0.25, DType dtype = default_dtype());
  Value forward(Value x) const override;

  Variable weight;
};

}  // namespace weft::nn
