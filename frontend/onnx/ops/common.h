#pragma once

// What the lowerings share.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "element_types.h"
#include "formulas/formula.h"
#include "importer.h"
#include "ops/table.h"
#include "weft/control_flow.h"

namespace weft::onnx {

using detail::Dims;
using detail::length_of;
using detail::lengths_of;
using detail::Part;
using detail::Size;
using detail::widened;
using Values = std::vector<Value>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline Value as(const Operand& x, DType dtype) { return detail::cast_if_needed(x, dtype); }

/// The position of an axis among `rank`, counted from the end if it is negative.
int64_t axis_in(int64_t rank, int64_t axis);
/// The same of several, which must differ. Their order is kept.
Shape axes_in(int64_t rank, Shape axes);
/// `first`, `first + 1`, ... below `end`.
Shape count_up(int64_t first, int64_t end);
/// The extents from `first` up to `end`, or to the last.
Shape part(const Shape& shape, int64_t first, int64_t end = max_rank);
Shape operator+(Shape front, const Shape& back);

/// Throws unless it has this many axes, or with `or_more` at least so many.
Value of_rank(const Value& x, int64_t rank, bool or_more = false);
/// A vector, or one number, as it broadcasts along an axis of a value of this rank.
Value along(const Value& vector, int64_t axis, int64_t rank);
/// Each position along an axis of `x`, to broadcast against it.
inline Value positions(const Value& x, int64_t axis) {
  return is_bounded(x, axis) ? detail::positions_along(x, axis)
                             : along(arange(x.shape(axis)), axis, x.rank());
}
/// The size of an axis in this run, as a number where it is fixed.
Operand size_along(const Value& x, int64_t axis);
/// Throws unless these axes have a fixed size. `what` needs that.
void expect_fixed(const Value& x, const Axes& axes, std::string_view what);
/// `x` with `before` and `after` more elements along one axis, or fewer.
Value pad_axis(const Value& x, int64_t axis, int64_t before, int64_t after, const PadOptions& options = {});
/// The least number of a type, or with `is_most` the largest.
Scalar extreme(DType dtype, bool is_most);

/// Integers that older opsets give as an attribute and newer ones as an input.
std::optional<Shape> listed(const Node& node, const std::string& attribute, size_t input);
/// The same for sizes, which may be known only when the model runs.
Dims sizes_of(const Node& node, size_t input, const std::string& attribute = "");
/// The one element of an input that must be known at import.
Scalar constant_number(const Node& node, size_t input);
/// An integer attribute that must be at least 1, and small enough to multiply by another.
int64_t positive(const Node& node, const std::string& attribute, std::optional<int64_t> fallback = {});
/// The element type that an attribute names.
DType dtype_attribute(const Node& node, const std::string& attribute, std::optional<DType> fallback = {});
/// The position of a string attribute among its choices. If it is absent, that is the first.
size_t choice(const Node& node, const std::string& attribute, const std::vector<std::string>& choices);

/// A constant with `element(row-major position)` in each place.
Value table(DType dtype, const Shape& shape, const std::function<Scalar(int64_t)>& element);

/// Picks rows from each matrix of a stack, by the numbers at the same position of the first axis of `rows`.
/// Unlike one lookup in all the rows, it is seen to keep a batch's examples apart.
Value rows_of_each(const Value& matrices, const Value& rows);

/// `value`, with the gradient of `surrogate`, which has its type and is computed only for that.
Value with_gradient_of(const Value& value, const Value& surrogate);
/// A root of `x` whose gradient at 0 is 0 and not infinity, as that of a norm or a standard deviation is.
Value root_of(const Value& x, const std::function<Value(const Value&)>& root);
/// The same for the square root.
Value root_of(const Value& x);

/// A handler's result that is known at import.
inline Data known(const Tensor& tensor) { return {{tensor}}; }

}  // namespace weft::onnx
