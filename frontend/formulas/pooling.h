#pragma once

#include <optional>

#include "weft/value.h"

namespace weft::detail {

/// The maximum over the axes of a pool's taps, with a gradient for the first tap that has it. `first_taps` is
/// the row-major number of each window's first tap that is not padding, as an i32.
Value first_maximum(const Value& taps, const Shape& axes, const std::optional<Value>& first_taps = {});

}  // namespace weft::detail
