#include <bit>
#include <cmath>
#include <limits>

#include "formulas/formula.h"

namespace weft {

using detail::formula;

namespace {

double count(const Scope& scope, const Operand& x, const Axes& axes) {
  double elements = 1;
  for (int64_t axis : axes.resolve(scope, x.type())) elements *= x.type().shape[axis];
  return elements;
}

/// The same as a number in the type of `x`, which may be known only when the graph runs.
Operand divisor(const Scope& scope, const Value& x, const Axes& axes, bool keepdim, double correction = 0) {
  if (!is_bounded(x)) return std::max(count(scope, x, axes) - correction, 0.0);
  const Value counts = count_along(x, axes, keepdim);
  if (const std::optional<Tensor> fixed = counts.size() == 1 ? detail::constant_in(counts) : std::nullopt)
    return std::max(fixed->item<int64_t>() - correction, 0.0);
  return correction == 0 ? cast(counts, x.dtype()) : maximum(cast(counts, x.dtype()) - correction, 0);
}

/// The first position along the axes at which `x` is `best`, or NaN.
Value first_position(const Scope& scope, const Operand& x, const Value& best, const Axes& axes,
                     bool keepdim) {
  Shape shape(x.type().shape.size(), 1);
  for (int64_t axis : axes.resolve(scope, x.type())) shape[axis] = x.type().shape[axis];
  const int64_t size = element_count(shape);
  Value positions = reshape(arange(size), shape);
  if (is_bounded(x, axes)) {
    check(count_along(x, axes) > 0, scope.label("there is no element to choose in this run"));
    positions = scalar(0);
    for (int64_t axis : axes.resolve(scope, x.type()))
      positions = positions * lengths(x, axis) + detail::positions_along(x.value(), axis);
  }
  positions = cast(positions, size <= INT32_MAX ? i32 : i64);  // twice the lanes
  return cast(min(where((x == best) | isnan(x), positions, size), axes, keepdim), i64);
}

/// What would be sorted first along the last axis, where NaN is the largest.
Value best_of(const Value& x, bool largest) {
  if (largest) return max(x, -1);
  if (!is_float(x.dtype())) return min(x, -1);
  const Value least = min(where(isnan(x), std::numeric_limits<double>::infinity(), x), -1);
  return where(all(isnan(x), -1), std::numeric_limits<double>::quiet_NaN(), least);
}

/// Rising positions along the last axis that include those of the `k` best: the `k` blocks whose best
/// elements are best, and what is left over after the last block.
Value candidates_for(const Value& x, int64_t k, int64_t block, bool largest) {
  const int64_t length = x.shape().back(), whole = length / block * block;
  // Bytes are widened as they are read, since bools and some 8-bit floats have no infinity.
  const Value keys = size_of(x.dtype()) > 1 ? x : cast(x, is_float(x.dtype()) ? f32 : i32);
  const Value best = best_of(windows(stop_gradient(keys), -1, block, block), largest);
  const Value blocks = sort(slice(argsort(best, -1, largest), -1, 0, k), -1).values;
  const Value members = flatten(unsqueeze(blocks, -1) * block + arange(block), -2);
  Shape rest = x.shape();
  rest.back() = length - whole;
  return concat({members, expand(arange(length - whole) + whole, rest)}, -1);
}

}  // namespace

Value mean(const Operand& x, const Axes& axes, bool keepdim) {
  const Scope scope("mean", x);
  axes.resolve(scope, x.type());
  return formula("mean", x, [&](Value v) {
    const Value total = sum(v, axes, keepdim);
    return total / divisor(scope, v, axes, keepdim);
  });
}

Value var(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  const Scope scope("var", x);
  axes.resolve(scope, x.type());
  return formula("var", x, [&](Value v) {
    const Value total = sum(square(v - mean(v, axes, true)), axes, options.keepdim);
    return total / divisor(scope, v, axes, options.keepdim, options.correction);
  });
}

Value stddev(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  const Scope scope("stddev", x);
  const Axes resolved = axes.resolve(scope, x.type());
  return formula("stddev", x, [&](Value v) {
    const Value variance = var(v, resolved, options), is_flat = variance == 0;  // there the gradient is 0
    return where(is_flat, 0, sqrt(where(is_flat, 1, variance)));
  });
}

Value logsumexp(const Operand& x, const Axes& axes, bool keepdim) {
  const Scope scope("logsumexp", x);
  const bool is_empty = count(scope, x, axes) == 0;
  return formula("logsumexp", x, [&](Value v) {
    if (is_empty) return log(sum(v, axes, keepdim));
    const Value largest = stop_gradient(max(v, axes, true)), shift = where(isinf(largest), 0, largest);
    const Value total = sum(exp(v - shift), axes, keepdim);
    return log(total) + reshape(shift, total.shape());
  });
}

Value argmax(const Operand& x, const Axes& axes, bool keepdim) {
  const Scope scope("argmax", x);
  return first_position(scope, x, max(x, axes, true), axes, keepdim);
}

Value argmin(const Operand& x, const Axes& axes, bool keepdim) {
  const Scope scope("argmin", x);
  return first_position(scope, x, min(x, axes, true), axes, keepdim);
}

Ranked topk(const Operand& x, int64_t k, int64_t axis, bool largest) {
  const Scope scope("topk", x);
  const int64_t length = x.type().shape[scope.axis(x.type(), axis)];
  if (k < 0 || k > length)
    scope.fail(fmt::format("cannot take {} elements from axis {} of {}", k, axis, to_string(x.type())));
  if (is_bounded(x, axis)) return dynamic_topk(x, k, axis, largest);
  // Blocks of about this size make the two sorts equally long. Short ones do not repay the extra kernels.
  constexpr int64_t least_block = 16, least_length = 2048;
  const auto block = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::sqrt(length / std::max<int64_t>(k, 1)))));
  if (k == 0 || block < least_block || length < least_length) {
    const auto [values, indices] = sort(x, axis, largest);
    return {slice(values, axis, 0, k), slice(indices, axis, 0, k)};
  }
  const Value rows = transpose(x, axis, -1), candidates = candidates_for(rows, k, block, largest);
  const auto [values, order] = sort(gather(rows, -1, candidates), -1, largest);
  return {transpose(slice(values, -1, 0, k), axis, -1),
          transpose(gather(candidates, -1, slice(order, -1, 0, k)), axis, -1)};
}

}  // namespace weft
