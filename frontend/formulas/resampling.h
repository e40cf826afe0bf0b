#pragma once

#include <functional>

#include "weft/ops.h"

namespace weft::detail {

/// Replaces an axis by two, of `count` and `taps`, in which element (i, k) is the one at `source(i, k)`.
Value pick(const Value& x, int64_t axis, int64_t count, int64_t taps,
           const std::function<int64_t(int64_t, int64_t)>& source);

/// Numbers that broadcast along those two axes of `picked`.
Value weights_for(const Value& picked, int64_t axis, const std::function<double(int64_t, int64_t)>& weight);

/// Along a bounded axis: the elements at whole `places`, or at the nearest that exist.
Value nearest_at(const Value& x, int64_t axis, const Value& places);
/// Likewise the blend of the two elements around each of the f64 `places`, or with Keys's `cubic_a` of four.
Value blend_at(const Value& x, int64_t axis, const Value& places, std::optional<double> cubic_a);
/// Each element of an axis so many times in a row.
Value repeated(const Value& x, int64_t axis, int64_t times);
/// `adaptive_avg_pool` of floats, for the last axes.
Value average_areas(Value x, const Shape& sizes);

}  // namespace weft::detail
