#pragma once

#include <optional>

#include "weft/value.h"

namespace weft::detail {

/// How a pool's window slides along a bounded axis.
struct BoundedSlide {
  int64_t axis, taps, stride, dilation, before, after;
  bool ceil_mode;

  /// `x` with just the margins that its windows reach.
  Value padded(const Value& x, Scalar filler) const;
  /// How many elements each of `count` windows has, with or without those of the margins. They broadcast
  /// against `x`.
  Value populations(const Value& x, int64_t count, bool with_padding) const;
};

/// The maximum over the axes of a pool's taps, with a gradient for the first tap that has it. `first_taps` is
/// the row-major number of each window's first tap that is not padding, as an i32.
Value first_maximum(const Value& taps, const Shape& axes, const std::optional<Value>& first_taps = {});

}  // namespace weft::detail
