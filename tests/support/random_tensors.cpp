#include "support/random_tensors.h"

#include <array>
#include <cmath>

#include "support/comparison.h"

namespace weft::testing {
namespace {

std::mt19937_64 engine_for(std::string_view name) {
  std::seed_seq seed(name.begin(), name.end());
  return std::mt19937_64(seed);
}

}  // namespace

RandomTensors::RandomTensors(std::string_view name) : engine_(engine_for(name)) {}

Tensor RandomTensors::operator()(const TensorType& type, const Distribution& distribution) {
  const DType dtype = type.dtype;
  const double low = is_float(dtype) || is_signed(dtype) ? distribution.low : std::max(distribution.low, 0.0);
  const double high = dtype == boolean ? 1 : distribution.high;
  Tensor tensor = Tensor::uninitialized(type);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_float(dtype))
      tensor.set(i, unit() < distribution.edge_floats ? edge_float(dtype) : low + (high - low) * unit());
    else if (is_integer(dtype) && unit() < distribution.edge_integers)
      tensor.set(i, edge_integer(dtype));
    else
      tensor.set(i, std::floor(low + (high - low + 1) * unit()));
  }
  return tensor;
}

double RandomTensors::unit() { return std::ldexp(static_cast<double>(engine_() >> 11), -53); }

Scalar RandomTensors::edge_float(DType dtype) {
  const FloatLimits limits = limits_of(dtype);
  const std::array magnitudes{0.0, limits.least, limits.least_normal, 0.5,      1.0,         2.0, 2.5, 3.0,
                              6.0, 100.0,        limits.largest,      HUGE_VAL, std::nan("")};
  const double magnitude = magnitudes.at(engine_() % magnitudes.size());
  return engine_() % 2 == 0 ? magnitude : -magnitude;
}

Scalar RandomTensors::edge_integer(DType dtype) {
  const uint64_t width = 8 * size_of(dtype), top = uint64_t{1} << (width - 1);
  const std::array<uint64_t, 8> choices{top,       top - 1,   ~uint64_t{0}, width,
                                        width - 1, engine_(), engine_(),    engine_() >> 40};
  return Scalar::from_bits(dtype, choices.at(engine_() % choices.size()));
}

}  // namespace weft::testing
