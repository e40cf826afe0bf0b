#pragma once

#include <limits>
#include <string_view>

#include "weft/runtime/fail.h"

namespace weft::optim {

/// Throws unless an option is in `[0, below)`.
inline void expect_within(std::string_view option, double value,
                          double below = std::numeric_limits<double>::infinity()) {
  const bool is_valid = value >= 0 && value < below;
  if (!is_valid) fail("{} is {}, but must be in [0, {})", option, value, below);
}

inline void expect_positive(std::string_view option, double value) {
  const bool is_valid = value > 0;
  if (!is_valid) fail("{} is {}, but must be positive", option, value);
}

}  // namespace weft::optim
