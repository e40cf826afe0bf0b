// Finite differences judge the interpreter's derivatives, and those judge the compiled ones.

#include <doctest/doctest.h>

#include <cmath>

#include "ops/table.h"

using namespace weft;
using namespace weft::testing;

namespace {

bool holds_floats(const Tensor& tensor) { return is_float(tensor.dtype()); }

/// A function with the data to call it on.
struct Point {
  Function function;
  Tensors operands;
};

/// The gradients at a point, for random cotangents, unless it has none.
std::optional<Point> derivative(const Point& point) {
  RandomTensors random("cotangents");
  Tensors operands = point.operands;
  if (std::ranges::none_of(operands, holds_floats)) return std::nullopt;
  for (const Tensor& result : interpreted(point.function, point.operands))
    if (holds_floats(result)) operands.push_back(random(result.type(), {-1, 1}));
  if (operands.size() == point.operands.size()) return std::nullopt;
  return Point{backward(point.function, point.operands.size()), operands};
}

/// A sum of products, and of their magnitudes.
struct Dot {
  long double value = 0, magnitude = 0;

  void add(const Tensor& a, const Tensor& b) {
    const std::span<const double> x = a.span<double>(), y = b.span<double>();
    for (size_t i = 0; i < x.size(); ++i) {
      value += static_cast<long double>(x[i]) * y[i];
      magnitude += std::abs(x[i] * y[i]);
    }
  }
};

/// Compares each gradient with a central difference along a random direction, in f64.
void check_differences(const Point& point, const Point& slope) {
  // A short step seldom crosses a kink. Rounding then costs about epsilon / step of the results' magnitude.
  constexpr double step = 1e-7, relative = 1e-6, rounding = 1e-8;
  RandomTensors random("directions");
  const Tensors gradients = interpreted(slope.function, slope.operands);
  for (size_t operand = 0, next = 0; operand < point.operands.size(); ++operand) {
    if (!holds_floats(point.operands[operand])) continue;
    const Tensor& gradient = gradients.at(next++);
    REQUIRE(gradient.type() == point.operands[operand].type());
    if (gradient.size() == 0) continue;  // there is no direction to move in
    const Tensor direction = random(point.operands[operand].type(), {-1, 1});
    const auto weighted_results = [&](double distance) {
      Tensors moved = point.operands;
      moved[operand] = moved[operand].clone();
      const std::span<const double> towards = direction.span<double>();
      for (size_t i = 0; double& element : moved[operand].span<double>()) element += distance * towards[i++];
      Dot total;
      for (size_t cotangent = moved.size(); const Tensor& result : interpreted(point.function, moved))
        if (holds_floats(result)) total.add(result, slope.operands[cotangent++]);
      return total;
    };
    const Dot ahead = weighted_results(step), behind = weighted_results(-step);
    const long double difference = (ahead.value - behind.value) / (2 * step);
    Dot claimed;
    claimed.add(gradient, direction);
    INFO("operand ", operand, ": the gradient gives ", claimed.value, ", the difference ", difference);
    CHECK(std::abs(claimed.value - difference) <= relative * claimed.magnitude + rounding * ahead.magnitude);
  }
}

bool takes(const Op& op, DType type) { return std::ranges::count(op.types, type) > 0; }

std::string describe(const Op& op, const Layout& layout) {
  std::string text = op.name;
  for (const Shape& shape : layout) text += " " + to_string(shape);
  return text;
}

Point smooth_point(const Op& op, DType type, const Layout& layout) {
  return {op.function(type), op.operands(type, layout, /*is_smooth=*/true)};
}

}  // namespace

TEST_CASE("first and second derivatives agree with finite differences") {
  int first = 0, second = 0;
  for (const Op& op : table()) {
    if (!takes(op, f64)) continue;
    for (const Layout& layout : op.layouts) {
      INFO(describe(op, layout));
      const Point point = smooth_point(op, f64, layout);
      const auto slope = derivative(point);
      if (!slope) continue;
      check_differences(point, *slope);
      ++first;
      if (&layout != &op.layouts.front()) continue;
      INFO("the second derivative");
      if (const auto curvature = derivative(*slope)) check_differences(*slope, *curvature);
      ++second;
    }
  }
  MESSAGE(first, " first and ", second, " second derivatives");
}

TEST_CASE("compiled derivatives agree with the interpreter") {
  std::vector<Case> cases;
  for (size_t turn = 0; const Op& op : table()) {
    const auto add = [&](std::string_view what, const std::optional<Point>& point) {
      if (point)
        cases.push_back(
            op.against_interpreter(what, point->function, point->operands, /*is_derivative=*/true));
    };
    INFO(op.name);
    if (!takes(op, f32) || !takes(op, f64)) continue;
    // Each layout is in f32, and the fixtures are in f64.
    for (const Layout& layout : op.layouts) add("gradient", derivative(smooth_point(op, f32, layout)));
    if (const DType narrow = turn++ % 2 == 0 ? f16 : bf16; takes(op, narrow))
      add("gradient", derivative(smooth_point(op, narrow, op.layouts.front())));
    if (const auto slope = derivative(smooth_point(op, f64, op.layouts.front())))
      add("second derivative", derivative(*slope));
  }
  MESSAGE(cases.size(), " cases");
  check_dealt(cases);
}
