#include "support/comparison.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

namespace weft::testing {
namespace {

std::vector<int64_t> mismatches(const Tensor& found, const Tensor& expected, Tolerance tolerance) {
  const DType dtype = expected.dtype();
  const FloatLimits stored = limits_of(is_float(dtype) ? dtype : f32);
  const double epsilon = limits_of(dtype == f64 ? f64 : f32).epsilon;
  const auto is_close = [&](double a, double b) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
    if (tolerance.epsilons == 0) return false;
    if (std::isinf(a) || std::isinf(b)) return false;
    const double size = std::max(std::abs(b), stored.least_normal);
    return std::abs(a - b) <= tolerance.epsilons * epsilon * std::max(size, tolerance.scale) +
                                  (is_narrow_float(dtype) ? stored.epsilon * size : 0);
  };
  std::vector<int64_t> positions;
  const size_t width = size_of(dtype);
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (std::memcmp(found.raw() + i * width, expected.raw() + i * width, width) == 0) continue;
    if (!is_float(dtype) || !is_close(found.get(i).as<double>(), expected.get(i).as<double>()))
      positions.push_back(i);
  }
  return positions;
}

}  // namespace

FloatLimits limits_of(DType dtype) {
  const auto value = [&](uint64_t bits) { return Scalar::from_bits(dtype, bits).as<double>(); };
  const double epsilon = value(Scalar(1).bits(dtype) + 1) - 1;
  return {epsilon, value(1), value(1) / epsilon, value(Scalar(HUGE_VAL).bits(dtype) - 1)};
}

int64_t first_mismatch(const Tensor& found, const Tensor& expected, Tolerance tolerance) {
  const std::vector<int64_t> positions = mismatches(found, expected, tolerance);
  return positions.empty() ? expected.size() : positions.front();
}

std::string mismatch(const Tensor& found, const Tensor& expected, Tolerance tolerance) {
  if (found.type() != expected.type())
    return fmt::format("found {}, expected {}", to_string(found.type()), to_string(expected.type()));
  const std::vector<int64_t> positions = mismatches(found, expected, tolerance);
  if (positions.empty()) return "";
  const int64_t first = positions.front();
  return fmt::format("{} of {} elements differ; at {}: found {}, expected {}", positions.size(), found.size(),
                     first, to_string(found.get(first)), to_string(expected.get(first)));
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double element : tensor.to_vector<double>())
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  return largest;
}

}  // namespace weft::testing
