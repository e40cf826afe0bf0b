#include <limits>

#include "library/formula.h"

namespace weft {

using detail::formula;

namespace {

double count(const Scope& scope, const Operand& x, const Axes& axes) {
  double elements = 1;
  for (int64_t axis : axes.resolve(scope, x.type())) elements *= x.type().shape[axis];
  return elements;
}

/// The first position along the axes at which `x` is `best`, or NaN.
Value first_position(const Scope& scope, const Operand& x, const Value& best, const Axes& axes,
                     bool keepdim) {
  Shape shape(x.type().shape.size(), 1);
  for (int64_t axis : axes.resolve(scope, x.type())) shape[axis] = x.type().shape[axis];
  const int64_t size = element_count(shape);
  const Value positions =
      cast(reshape(arange(size), shape), size <= INT32_MAX ? i32 : i64);  // twice the lanes
  return cast(min(where((x == best) | isnan(x), positions, size), axes, keepdim), i64);
}

}  // namespace

Value mean(const Operand& x, const Axes& axes, bool keepdim) {
  const Scope scope("mean", x);
  const double elements = count(scope, x, axes);
  return formula("mean", x, [&](Value v) { return sum(v, axes, keepdim) / elements; });
}

Value var(const Operand& x, const Axes& axes, const VarianceOptions& options) {
  const Scope scope("var", x);
  const double divisor = std::max(count(scope, x, axes) - options.correction, 0.0);
  return formula("var", x, [&](Value v) {
    return sum(square(v - mean(v, axes, true)), axes, options.keepdim) / divisor;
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
  if (k < 0 || k > x.type().shape[scope.axis(x.type(), axis)])
    scope.fail(fmt::format("cannot take {} elements from axis {} of {}", k, axis, to_string(x.type())));
  const auto [values, indices] = sort(x, axis, largest);
  return {slice(values, axis, 0, k), slice(indices, axis, 0, k)};
}

}  // namespace weft
