#include "weft/nn/layers.h"

#include <cmath>
#include <random>

#include "weft/runtime/fail.h"

namespace weft::nn {
namespace {

/// One draw from the global generator, made on the host: compiling a graph for each parameter would be slow.
Tensor uniform_within(double bound, const TensorType& type) {
  if (!is_float(type.dtype)) fail("a parameter must be of a float type, not {}", to_string(type));
  const Generator& generator = Generator::global();
  const auto seed = generator.seed().value().item<uint64_t>(),
             draw = generator.draws().value().item<uint64_t>();
  generator.draws().set(Tensor::scalar(draw + 1));

  // The engine and the seed sequence are the same in every standard library; its distributions are not.
  std::seed_seq sequence{seed, seed >> 32, draw, draw >> 32};
  std::mt19937_64 engine(sequence);
  Tensor tensor = Tensor::uninitialized(type);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, (static_cast<double>(engine() >> 11) * 0x1p-52 - 1) * bound);
  return tensor;
}

double fan_in_bound(int64_t inputs) { return inputs > 0 ? 1 / std::sqrt(inputs) : 0; }

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options)
    : weight(parameter("weight", uniform_within(fan_in_bound(in_features),
                                                {options.dtype, {out_features, in_features}}))) {
  if (options.bias)
    bias = parameter("bias", uniform_within(fan_in_bound(in_features), {options.dtype, {out_features}}));
}

Value Linear::forward(Value x) const {
  const Scope scope("Linear", ModuleScope::call());
  const Value product = matmul(x, transpose(weight));
  return bias ? product + *bias : product;
}

Value ReLU::forward(Value x) const {
  const Scope scope("ReLU", ModuleScope::call());
  return relu(x);
}

Value Sequential::forward(Value x) const {
  for (const auto& layer : layers_) x = (*layer)({x, ModuleScope::call()});
  return x;
}

}  // namespace weft::nn
