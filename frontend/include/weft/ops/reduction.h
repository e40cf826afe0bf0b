#pragma once

// A reduction removes its axes, or with `keepdim` leaves them with extent 1. A NaN makes the result NaN.

#include "weft/ops/axes.h"

namespace weft {

/// Bools and integers are added as i64 (u64 stays).
Value sum(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// Bools and integers are multiplied as i64 (u64 stays).
Value prod(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// The largest element. Ties share the gradient.
Value max(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// The smallest element. Ties share the gradient.
Value min(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// Bools: whether some element is not zero. A NaN counts as true.
Value any(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// Bools: whether no element is zero.
Value all(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// Bools and integers give an f32. Of no elements it is NaN.
Value mean(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// `log(sum(exp(x)))` without overflow.
Value logsumexp(const Operand& x, const Axes& axes = {}, bool keepdim = false);

/// The position of the first largest element, or of the first NaN; over several axes, as if they were
/// flattened.
Value argmax(const Operand& x, const Axes& axes = {}, bool keepdim = false);
/// The position of the first smallest element, or of the first NaN.
Value argmin(const Operand& x, const Axes& axes = {}, bool keepdim = false);

/// For `var` and `stddev`.
struct VarianceOptions {
  /// The divisor is the number of elements less this.
  double correction = 1;
  bool keepdim = false;  ///< whether the axes stay, with extent 1
};
/// The variance; by default the unbiased one.
Value var(const Operand& x, const Axes& axes = {}, const VarianceOptions& options = {});
/// The standard deviation.
Value stddev(const Operand& x, const Axes& axes = {}, const VarianceOptions& options = {});
/// PyTorch's name for `stddev`. Write it as `weft::std`, since `std` alone is a namespace.
inline Value std(const Operand& x, const Axes& axes = {}, const VarianceOptions& options = {}) {
  return stddev(x, axes, options);
}

/// Along an axis, `y[0] = terms[0]` and `y[i] = factors[i] * y[i - 1] + terms[i]`.
Value linear_recurrence(const Operand& factors, const Operand& terms, int64_t axis);
/// The sum up to and including each position of an axis, in the type of `sum`.
Value cumsum(const Operand& x, int64_t axis);
/// The product up to and including each position of an axis, in the type of `prod`.
Value cumprod(const Operand& x, int64_t axis);

/// Elements along an axis, with the positions that they had.
struct Ranked {
  Value values, indices;  ///< of one shape; the indices are i64
};
/// The positions that sort an axis. Equal elements keep their order, and NaN is the largest.
Value argsort(const Operand& x, int64_t axis = -1, bool descending = false);
/// The elements in the order of `argsort`, with those positions.
Ranked sort(const Operand& x, int64_t axis = -1, bool descending = false);
/// The `k` largest or smallest elements, best first.
Ranked topk(const Operand& x, int64_t k, int64_t axis = -1, bool largest = true);

}  // namespace weft
