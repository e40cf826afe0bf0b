#pragma once

#include <functional>

#include "weft/ops.h"

namespace weft::detail {

/// Replaces an axis by two, of `count` and `taps`, in which element (i, k) is the one at `source(i, k)`.
Value pick(const Value& x, int64_t axis, int64_t count, int64_t taps,
           const std::function<int64_t(int64_t, int64_t)>& source);

/// Numbers that broadcast along those two axes of `picked`.
Value weights_for(const Value& picked, int64_t axis, const std::function<double(int64_t, int64_t)>& weight);

/// `adaptive_avg_pool` of floats, for the last axes.
Value average_areas(Value x, const Shape& sizes);

}  // namespace weft::detail
