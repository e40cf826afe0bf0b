// The math functions of compiled kernels, against the C library in long double.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "support/devices.h"
#include "weft/weft.h"

using namespace weft;

namespace {

using Real = long double;
template <class T>
using Limits = std::numeric_limits<T>;

struct Function {
  const char* name;
  double ulps;
  int operands;
  Value (*traced)(Value, Value);
  Real (*exact)(Real, Real);
  /// Whether it is documented to give 0 for some subnormal results.
  bool flushes = false;
};

#define UNARY(name, ulps) \
  {#name, ulps, 1, [](Value x, Value) { return name(x); }, [](Real x, Real) { return std::name(x); }}
#define BINARY(name, ulps)                                      \
  {#name, ulps, 2, [](Value x, Value y) { return name(x, y); }, \
   [](Real x, Real y) { return std::name(x, y); }}

constexpr Function functions[] = {
    UNARY(exp, 2),
    UNARY(expm1, 2),
    UNARY(log, 2),
    UNARY(log1p, 2),
    UNARY(sin, 2),
    UNARY(cos, 2),
    UNARY(tanh, 3),
    UNARY(erf, 3),
    BINARY(pow, 2),
    BINARY(atan2, 3),
    BINARY(fmod, 0),
    UNARY(sqrt, 0.501),
    // Formulas of the library.
    UNARY(tan, 4),
    UNARY(asin, 4),
    UNARY(acos, 4),
    UNARY(atan, 3),
    UNARY(sinh, 4),
    UNARY(cosh, 4),
    UNARY(asinh, 4),
    UNARY(acosh, 4),
    UNARY(atanh, 4),
    {"rsqrt", 2, 1, [](Value x, Value) { return rsqrt(x); }, [](Real x, Real) { return 1 / std::sqrt(x); }},
    {"sigmoid", 4, 1, [](Value x, Value) { return sigmoid(x); },
     [](Real x, Real) { return 1 / (1 + std::exp(-x)); }, /*flushes=*/true},
    {"logsigmoid", 4, 1, [](Value x, Value) { return logsigmoid(x); },
     [](Real x, Real) { return -(std::max(-x, 0.0L) + std::log1p(std::exp(-std::abs(x)))); }},
};

/// The error in units of the last place. A NaN, an infinity, a zero and the sign must be exactly right.
template <class T>
Real error_in_ulps(T found, Real exact) {
  constexpr Real wrong = Limits<Real>::infinity();
  if (std::isnan(found) || std::isnan(exact)) return std::isnan(found) && std::isnan(exact) ? 0 : wrong;
  if (std::signbit(found) != std::signbit(exact)) return wrong;
  if (exact == 0 || std::isinf(static_cast<T>(exact))) return found == static_cast<T>(exact) ? 0 : wrong;
  const int binade = std::max(std::ilogb(exact), Limits<T>::min_exponent - 1);
  return std::ldexp(std::abs(found - exact), Limits<T>::digits - 1 - binade);
}

template <class T>
struct Arguments {
  std::vector<T> x, y;

  void add(Real first, Real second) {
    x.push_back(static_cast<T>(first));
    y.push_back(static_cast<T>(second));
  }
  std::vector<T> through(const Function& function,
                         const testing::Device& device = testing::devices().front()) const {
    const Tensor result = jit([&](Value a, Value b) { return function.traced(a, b); }, {device.options})(
        Tensor::from(x), Tensor::from(y));
    return {result.span<T>().begin(), result.span<T>().end()};
  }
};

/// Every pair of the numbers that C has rules for, and of those next to them.
template <class T>
Arguments<T> special_values() {
  constexpr T epsilon = Limits<T>::epsilon();
  constexpr T values[] = {0,
                          Limits<T>::denorm_min(),
                          Limits<T>::min(),
                          0.5,
                          1 - epsilon / 2,
                          1,
                          1 + epsilon,
                          2,
                          2.5,
                          3,
                          1e9,
                          1 / epsilon + 1,
                          2 / epsilon,
                          Limits<T>::max(),
                          Limits<T>::infinity(),
                          Limits<T>::quiet_NaN()};
  Arguments<T> operands;
  for (T x : values)
    for (T y : values)
      for (int signs = 0; signs < 4; ++signs) operands.add(signs & 1 ? -x : x, signs & 2 ? -y : y);
  return operands;
}

/// The special values, then a sample of every binade and of the places where a formula changes or cancels.
template <class T>
Arguments<T> sample() {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the sample must not vary
  const auto uniform = [&](Real low, Real high) {
    return low + (high - low) * std::ldexp(Real(random()), -64);
  };
  const int least = std::ilogb(Limits<T>::denorm_min()), most = std::ilogb(Limits<T>::max());
  const Real log_least = std::log(Real{Limits<T>::denorm_min()}), log_most = std::log(Real{Limits<T>::max()});

  const char* asked = std::getenv("WEFT_TEST_MATH_ROUNDS");  // more, to measure the bounds
  const int rounds = asked != nullptr ? std::stoi(asked) : 4000;

  Arguments<T> operands = special_values<T>();
  for (int binade = least; binade <= most; ++binade)
    for (int sign : {-1, 1, -1, 1})
      operands.add(std::ldexp(sign * uniform(1, 2), binade),
                   uniform(-1, 1) * std::exp2(uniform(least, most)));
  for (int i = 0; i < rounds; ++i) {
    for (Real range : {0.5L, 2.0L, 10.0L}) operands.add(uniform(-range, range), uniform(-range, range));
    operands.add(uniform(log_least - 2, log_most + 2), std::round(uniform(-20, 20)));
    // Powers across the whole range of results, from the bases whose logarithms have the longest series.
    const Real base = uniform(0.68, 1.45);
    operands.add(base, uniform(log_least - 2, log_most + 2) / std::log(base));
    operands.add(std::round(std::exp2(uniform(0, 45))) * std::numbers::pi_v<Real> / 2, uniform(-4, 4));
  }
  for (Real centre : {-1.0L, 1.0L, std::numbers::sqrt2_v<Real>, std::numbers::ln2_v<Real> / 2, log_least,
                      std::log(Real{Limits<T>::min()}), log_most, 0x1p18L, 0x1p40L})
    for (int i = 0; i < 300; ++i)
      operands.add(centre * (1 + uniform(-1, 1) * std::exp2(-uniform(1, Limits<T>::digits))), uniform(-4, 4));
  // The f32 and the f64 that are nearest to a multiple of pi / 2.
  operands.add(std::ldexp(16367173.0L, 72), 1);
  operands.add(std::ldexp(6381956970095103.0L, 797), 1);
  return operands;
}

template <class T>
bool same(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

}  // namespace

TEST_CASE_TEMPLATE("math functions keep their error bounds and C's special values", T, float, double) {
  const Arguments<T> operands = sample<T>();
  for (const Function& function : functions) {
    std::vector<Real> exact(operands.x.size());
    std::ranges::transform(operands.x, operands.y, exact.begin(), function.exact);
    Real worst = 0;
    std::string place = "nowhere";
    for (const testing::Device& device : testing::devices()) {
      const std::vector<T> found = operands.through(function, device);
      REQUIRE(found.size() == exact.size());
      for (size_t i = 0; i < found.size(); ++i) {
        if (function.flushes && found[i] == 0 && exact[i] < Limits<T>::min()) continue;
        const Real error = error_in_ulps(found[i], exact[i]);
        if (error <= worst) continue;
        worst = error;
        const std::string second = function.operands == 2 ? fmt::format(", {:a}", operands.y[i]) : "";
        place = fmt::format("({:a}{}) = {:a} on {}", operands.x[i], second, found[i], device.name);
      }
    }
    fmt::print("{} {}: {:.2f} ulps at {}\n", name_of(dtype_of<T>()), function.name, worst, place);
    INFO(std::string(function.name), place);
    CHECK(worst <= function.ulps);
  }
}

TEST_CASE_TEMPLATE("an element's result does not depend on its neighbours", T, float, double) {
  const Arguments<T> operands = sample<T>();
  // A stride that shares no factor with the size is a permutation, and it mixes huge numbers with small ones.
  constexpr size_t stride = 1'000'003;
  const size_t size = operands.x.size();
  Arguments<T> mixed;
  for (size_t i = 0; i < size; ++i) mixed.add(operands.x[i * stride % size], operands.y[i * stride % size]);
  for (const Function& function : functions) {
    const std::vector<T> expected = operands.through(function), found = mixed.through(function);
    size_t different = 0;
    for (size_t i = 0; i < size; ++i) different += !same(found[i], expected[i * stride % size]);
    INFO(std::string(function.name));
    CHECK(different == 0);
  }
}

TEST_CASE_TEMPLATE("results that programs count on are exact", T, float, double) {
  constexpr T infinity = Limits<T>::infinity();
  const struct {
    std::string_view name;
    Arguments<T> operands;
    std::vector<T> expected;
  } cases[] = {
      {"exp", {{0, -1e9, -infinity}, {0, 0, 0}}, {1, 0, 0}},
      {"expm1", {{-50, -infinity}, {0, 0}}, {-1, -1}},
      {"cos", {{0}, {0}}, {1}},
      {"tanh", {{20, -1e9, infinity}, {0, 0, 0}}, {1, -1, 1}},
      {"erf", {{6, -1e9, infinity}, {0, 0, 0}}, {1, -1, 1}},
      {"pow",
       {{2, -3, 10, 4, 2, 7.25, 5, 1, -1}, {10, 3, 6, 0.5, -140, 1, 0, 1e9, infinity}},
       {1024, -27, 1e6, 2, 0x1p-140, 7.25, 1, 1, 1}},
  };
  for (const auto& [name, operands, expected] : cases) {
    CAPTURE(name);
    CHECK(operands.through(*std::ranges::find(functions, name, &Function::name)) == expected);
  }
}
