#include "numeric/lbfgs.h"

#include <cmath>
#include <deque>

namespace weft::ml {
namespace {

constexpr size_t history_size = 20;
constexpr int max_trials = 30;
constexpr double sufficient_decrease = 1e-4, sufficient_flattening = 0.9;

double sign_of(double x) { return (x > 0) - (x < 0); }

struct Point {
  Point(const ConvexProblem& problem, Vector at) : x(std::move(at)), gradient(x.size()), steepest(x.size()) {
    value = problem.evaluate(x, gradient);
    for (size_t i = 0; i < x.size(); ++i) {
      const double l1 = problem.l1[i];
      value += l1 * std::abs(x[i]);
      steepest[i] = gradient[i] + (x[i] != 0 ? l1 * sign_of(x[i]) : -std::clamp(gradient[i], -l1, l1));
    }
  }

  Vector x, gradient;
  Vector steepest;  ///< the subgradient of the least norm
  double value;
};

struct Secant {
  Vector step, change;
  double curvature;
};

Vector direction_at(const ConvexProblem& problem, const Point& point, const std::deque<Secant>& history) {
  Vector direction = point.steepest, shares(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = dot(history[i].step, direction) / history[i].curvature;
    add_scaled(direction, -shares[i], history[i].change);
  }
  scale(direction, history.empty()
                       ? 1 / std::sqrt(dot(direction, direction))
                       : history.back().curvature / dot(history.back().change, history.back().change));
  for (size_t i = 0; i < history.size(); ++i)
    add_scaled(direction, shares[i] - dot(history[i].change, direction) / history[i].curvature,
               history[i].step);
  for (size_t i = 0; i < direction.size(); ++i) {
    const bool stays_zero = problem.l1[i] > 0 && point.x[i] == 0 && direction[i] * point.steepest[i] <= 0;
    direction[i] = stays_zero ? 0 : -direction[i];
  }
  return direction;
}

/// A point that meets the Wolfe conditions. Close to the minimum a decrease is lost in rounding, and the
/// slopes decide, as in Hager and Zhang's approximate conditions.
std::optional<Point> search_line(const ConvexProblem& problem, const Point& start, const Vector& direction) {
  std::optional<Point> best;
  double length = 1, too_short = 0, too_long = 0;
  for (int trial = 0; trial < max_trials; ++trial) {
    Vector x = start.x;
    add_scaled(x, length, direction);
    bool is_clipped = false;
    for (size_t i = 0; i < x.size(); ++i) {
      if (problem.l1[i] == 0 || x[i] * start.x[i] >= 0) continue;
      x[i] = 0;
      is_clipped = true;
    }
    Point point(problem, std::move(x));
    Vector step = point.x;
    add_scaled(step, -1, start.x);
    const double first_slope = dot(start.steepest, step);
    const double last_slope = first_slope + dot(point.gradient, step) - dot(start.gradient, step);
    const double rise = point.value - start.value;
    const bool is_lower = std::abs(rise) > problem.noise * std::abs(start.value)
                              ? rise <= sufficient_decrease * first_slope
                              : last_slope <= -sufficient_flattening * first_slope;
    if (first_slope < 0 && std::isfinite(rise) && is_lower) {
      best = std::move(point);
      if (is_clipped || last_slope >= sufficient_flattening * first_slope) break;
      too_short = length;
      length = too_long > 0 ? (too_short + too_long) / 2 : 4 * length;
    } else {
      too_long = length;
      const double secant = first_slope / (first_slope - last_slope);
      length = too_short + (too_long - too_short) * (secant > 0.1 ? std::min(secant, 0.5) : 0.1);
    }
  }
  return best;
}

}  // namespace

Minimum minimize(const ConvexProblem& problem, double tolerance, int64_t max_iterations) {
  Point point(problem, Vector(problem.l1.size()));
  std::deque<Secant> history;
  for (int64_t iterations = 0;;) {
    double slope = 0;
    for (const double element : point.steepest)
      if (std::isnan(element) || std::abs(element) > slope) slope = std::abs(element);
    if (!(slope > tolerance) || iterations == max_iterations) return {point.x, iterations, slope};
    std::optional<Point> next = search_line(problem, point, direction_at(problem, point, history));
    if (!next) {
      if (history.empty()) return {point.x, iterations, slope};
      history.clear();
      continue;
    }
    Secant secant{next->x, next->gradient, 0};
    add_scaled(secant.step, -1, point.x);
    add_scaled(secant.change, -1, point.gradient);
    // What an L1 term holds at zero is no part of the problem for now.
    for (size_t i = 0; i < secant.step.size(); ++i)
      if (problem.l1[i] > 0 && secant.step[i] == 0) secant.change[i] = 0;
    secant.curvature = dot(secant.step, secant.change);
    if (secant.curvature > 0) history.push_back(std::move(secant));
    if (history.size() > history_size) history.pop_front();
    point = std::move(*next);
    ++iterations;
  }
}

}  // namespace weft::ml
