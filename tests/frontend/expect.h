#pragma once

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "runtime/expect.h"
#include "weft/weft.h"

namespace weft::testing {

/// Checks each element to a share of its size plus 1.
inline void check_values(const Tensor& found, const std::vector<double>& expected, double tolerance = 1e-6) {
  INFO("found ", to_string(found));
  REQUIRE(found.size() == std::ssize(expected));
  int64_t wrong = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    const bool is_close =
        std::abs(found.get(i).as<double>() - expected[i]) <= tolerance * (1 + std::abs(expected[i]));
    wrong += !is_close;
  }
  CHECK(wrong == 0);
}

inline void check_values(const Tensor& found, const Tensor& expected, double tolerance = 1e-6) {
  CHECK(found.shape() == expected.shape());
  check_values(found, expected.to_vector<double>(), tolerance);
}

/// Floats in [-1, 1), the same for one seed.
inline Tensor noise(Shape shape, uint64_t seed, DType dtype = f32) {
  std::mt19937_64 engine(seed);
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, static_cast<double>(engine() >> 11) * 0x1p-52 - 1);
  return tensor;
}

inline size_t count_in(std::string_view text, std::string_view word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

/// The start of an error from the caller's line.
inline std::string here(std::string_view message, Location where = Location::current()) {
  return fmt::format("{}:{}: {}", std::filesystem::path(where.file_name()).filename().string(), where.line(),
                     message);
}

/// Checks the gradient of `f`, weighed by a random cotangent, along a random direction against central
/// differences.
inline void check_gradient(const std::function<Value(Value)>& f, const Tensor& x) {
  const Tensor direction = noise(x.shape(), 1, f64);
  const auto [analytic, numeric] = jit([&](Value at) {
    const Value y = f(at), weights = constant(noise(y.shape(), 2, f64));
    const double step = 1e-5;
    return std::pair{
        sum(grad(y, at, weights) * direction),
        sum((f(at + constant(direction) * step) - f(at - constant(direction) * step)) * weights) /
            (2 * step)};
  })(x);
  CHECK(std::abs(numeric.item<double>()) > 1e-4);
  check_values(analytic, numeric, 1e-7);
}

}  // namespace weft::testing
