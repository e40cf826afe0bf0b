#pragma once

// Steps of random graphs that mean the same at any length, so that one list of them can be traced both with
// bounds and at exact sizes.

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "weft/weft.h"

namespace weft::testing {

struct BoundedStep {
  std::string name;
  size_t first = 0, second = 0;  ///< the earlier values that it is given
  bool needs_one_shape = false;  ///< whether those two must have the same
  std::function<Value(const Value&, const Value&)> apply;
};

/// A step on some of these floats, which have their bounds. It leaves the axes before `first_axis` alone. It
/// may prove to be impossible at some size.
BoundedStep draw_step(std::mt19937_64& engine, const std::vector<Value>& values, int64_t first_axis);

}  // namespace weft::testing
