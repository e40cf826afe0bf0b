#pragma once

#include <functional>

#include "weft/value.h"

namespace weft::optim {

/// A place on the line of a search: the step that leads there, the loss, its derivative along the line, and
/// its whole gradient.
struct LinePoint {
  Value step, loss, slope, gradient;
};

struct LineResult {
  LinePoint point;
  Value evaluations;
};

struct Line {
  std::function<LinePoint(const Value& step)> at;
  /// The point at step 0, whose slope is negative.
  LinePoint origin;
  /// The largest change of a parameter for a step of 1.
  Value reach;
};

/// Adds loops that look for a step that meets the strong Wolfe conditions: Algorithms 3.5 and 3.6 of Nocedal
/// and Wright's Numerical Optimization, with PyTorch's constants and safeguards. After the first step it
/// tries at most `budget` more.
LineResult strong_wolfe(const Line& line, const Value& first_step, const Value& budget);

}  // namespace weft::optim
