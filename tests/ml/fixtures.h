#pragma once

#include <cmath>
#include <random>

#include "ml/datasets.h"
#include "runtime/expect.h"
#include "weft/ml.h"

namespace weft::testing {

using test::Dataset;

/// What make_fixtures.py wrote.
inline const TensorMap& fixtures() {
  static const TensorMap all = load_safetensors(WEFT_ML_FIXTURES "/fixtures.safetensors");
  return all;
}

/// A bundled data set, or one that the script made up.
inline Dataset data_named(const std::string& name, DType dtype = f64) {
  if (!fixtures().contains(name + ".x")) return test::dataset(name, dtype);
  return {fixtures().at(name + ".x").to(dtype), fixtures().at(name + ".y").clone()};
}

/// The largest difference of two elements, as a share of the expected one. An element counts as at least
/// `floor` times the largest finite one. What is not finite must be the same, and NaN equals NaN.
inline double relative_error(const std::vector<double>& found, const std::vector<double>& expected,
                             double floor = 1) {
  if (found.size() != expected.size()) return INFINITY;
  double error = 0, largest = 1e-300;
  for (const double element : expected)
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
    if (!std::isfinite(found[i]) || !std::isfinite(expected[i])) return INFINITY;
    error =
        std::max(error, std::abs(found[i] - expected[i]) / std::max(std::abs(expected[i]), floor * largest));
  }
  return error;
}

inline void check_close(const Tensor& found, const Tensor& expected, double tolerance = 1e-6,
                        double floor = 1) {
  INFO("found ", to_string(found), "\nexpected ", to_string(expected));
  CHECK(found.shape() == expected.shape());
  CHECK(relative_error(found.to_vector<double>(), expected.to_vector<double>(), floor) <= tolerance);
}

inline void check_close(const Tensor& found, const std::vector<double>& expected, double tolerance = 1e-6) {
  check_close(found.reshape({found.size()}), Tensor::from(expected), tolerance);
}

inline Tensor matrix(int64_t columns, const std::vector<double>& elements) {
  return Tensor::from(elements, {std::ssize(elements) / columns, columns});
}

/// Each element is `function(row, column, noise)`, with noise in [-1, 1).
inline Tensor generated(int64_t rows, int64_t columns, DType dtype, const auto& function) {
  std::mt19937_64 engine(rows);
  Tensor tensor(f64, {rows, columns});
  double* element = tensor.data<double>();
  for (int64_t i = 0; i < rows * columns; ++i)
    element[i] = function(i / columns, i % columns, static_cast<double>(engine() >> 11) * 0x1p-52 - 1);
  return tensor.to(dtype);
}

}  // namespace weft::testing
