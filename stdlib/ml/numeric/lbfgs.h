#pragma once

#include <functional>

#include "numeric/matrix.h"

namespace weft::ml {

struct ConvexProblem {
  /// Returns the smooth part of the objective, and sets its gradient.
  std::function<double(const Vector& x, Vector& gradient)> evaluate;
  /// The objective also has `l1[i] * |x[i]|` for each unknown.
  Vector l1;
  /// The relative rounding error of `evaluate`.
  double noise = 0;
};

struct Minimum {
  Vector x;
  int64_t iterations = 0;
  /// The largest magnitude in the gradient there.
  double slope = 0;
};

/// L-BFGS from zero, in its orthant-wise form where there are L1 terms. It stops when the slope is at most
/// `tolerance`, after `max_iterations`, or when rounding allows no further step.
Minimum minimize(const ConvexProblem& problem, double tolerance, int64_t max_iterations);

}  // namespace weft::ml
