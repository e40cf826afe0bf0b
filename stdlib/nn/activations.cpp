#include "weft/nn/activations.h"

#include "common.h"

namespace weft::nn {

Value glu(const Operand& x, int64_t dim) {
  const Scope scope("glu", x);
  const int64_t extent = x.type().shape[scope.axis(x.type(), dim)];
  if (is_bounded(x, dim))
    scope.fail(fmt::format("axis {} of {} must have a fixed size", dim, to_string(x.type())));
  if (extent % 2 != 0) scope.fail(fmt::format("axis {} of {} cannot be halved", dim, to_string(x.type())));
  return slice(x, dim, 0, extent / 2) * sigmoid(slice(x, dim, extent / 2));
}

ReLU::ReLU() : Lambda("ReLU", [](Value x) { return relu(x); }) {}
ReLU6::ReLU6() : Lambda("ReLU6", [](Value x) { return relu6(x); }) {}
LeakyReLU::LeakyReLU(double negative_slope)
    : Lambda("LeakyReLU", [=](Value x) { return leaky_relu(x, negative_slope); }) {}
ELU::ELU(double alpha) : Lambda("ELU", [=](Value x) { return elu(x, alpha); }) {}
SELU::SELU() : Lambda("SELU", [](Value x) { return selu(x); }) {}
CELU::CELU(double alpha) : Lambda("CELU", [=](Value x) { return celu(x, alpha); }) {}
Sigmoid::Sigmoid() : Lambda("Sigmoid", [](Value x) { return sigmoid(x); }) {}
LogSigmoid::LogSigmoid() : Lambda("LogSigmoid", [](Value x) { return logsigmoid(x); }) {}
Hardsigmoid::Hardsigmoid() : Lambda("Hardsigmoid", [](Value x) { return hardsigmoid(x); }) {}
Tanh::Tanh() : Lambda("Tanh", [](Value x) { return tanh(x); }) {}
Hardtanh::Hardtanh(double min_val, double max_val)
    : Lambda("Hardtanh", [=](Value x) { return hardtanh(x, min_val, max_val); }) {}
Softplus::Softplus(double beta, double threshold)
    : Lambda("Softplus", [=](Value x) { return softplus(x, beta, threshold); }) {}
Softsign::Softsign() : Lambda("Softsign", [](Value x) { return softsign(x); }) {}
GELU::GELU(Gelu form) : Lambda("GELU", [=](Value x) { return gelu(x, form); }) {}
SiLU::SiLU() : Lambda("SiLU", [](Value x) { return silu(x); }) {}
Hardswish::Hardswish() : Lambda("Hardswish", [](Value x) { return hardswish(x); }) {}
Mish::Mish() : Lambda("Mish", [](Value x) { return mish(x); }) {}
Hardshrink::Hardshrink(double lambda)
    : Lambda("Hardshrink", [=](Value x) { return hardshrink(x, lambda); }) {}
Softshrink::Softshrink(double lambda)
    : Lambda("Softshrink", [=](Value x) { return softshrink(x, lambda); }) {}
Tanhshrink::Tanhshrink() : Lambda("Tanhshrink", [](Value x) { return tanhshrink(x); }) {}
Threshold::Threshold(double limit, double value)
    : Lambda("Threshold", [=](Value x) { return threshold(x, limit, value); }) {}
Softmax::Softmax(int64_t dim) : Lambda("Softmax", [=](Value x) { return softmax(x, dim); }) {}
LogSoftmax::LogSoftmax(int64_t dim) : Lambda("LogSoftmax", [=](Value x) { return log_softmax(x, dim); }) {}
GLU::GLU(int64_t dim) : Lambda("GLU", [=](Value x) { return glu(x, dim); }) {}

RReLU::RReLU(double lower, double upper) : Layer("RReLU"), lower_(lower), upper_(upper) {}

Value RReLU::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  return rrelu(x, {lower_, upper_, is_training()});
}

PReLU::PReLU(int64_t num_parameters, double init, DType dtype)
    : Layer("PReLU"),
      weight(parameter(
          "weight", Tensor::full({dtype, {at_least(1, num_parameters, kind(), "num_parameters")}}, init))) {}

Value PReLU::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  Shape shape(x.rank(), 1);
  if (const int64_t slopes = weight.shape()[0]; slopes > 1) {
    if (x.rank() < 2 || x.shape(1) != slopes)
      scope.fail(fmt::format("expected [batch, {}, ...], found {}", slopes, to_string(x.type())));
    shape[1] = slopes;
  }
  return where(x > 0, x, reshape(weight, shape) * x);
}

}  // namespace weft::nn
