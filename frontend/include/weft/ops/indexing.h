#pragma once

// Ops whose positions are known only when the graph runs. Indices are integers of any type. One that is
// negative or too large fails the run, which then changes no variable.

#include "weft/value.h"

namespace weft {

/// For axis 1, `result[i][j] = x[i][indices[i][j]]`. The other extents of `indices` may be smaller than those
/// of `x`.
Value gather(const Operand& x, int64_t axis, const Operand& indices);
/// Whole slices of `x`: the axes of `indices` take the place of `axis`. With axis 0 it is an embedding.
Value index_select(const Operand& x, int64_t axis, const Operand& indices);
/// `x` with `updates` added to the slices that `index_select` takes, whose shape they have. Assigned back to
/// a variable, it runs in place and touches only those slices.
Value index_add(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates);

/// `x` with, for axis 1, `result[i][indices[i][j]] = updates[i][j]`. Of equal indices the last wins.
/// `updates` may be larger than `indices`, or one number.
Value scatter(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates);
/// The same with `+=`, in order.
Value scatter_add(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates);

/// `size` positions of an axis from `start`, an integer of one element.
Value dynamic_slice(const Operand& x, int64_t axis, const Operand& start, int64_t size);
/// `x` with the positions of an axis from `start` on replaced by `updates`. Assigned back to a variable, it
/// runs in place.
Value dynamic_update(const Operand& x, int64_t axis, const Operand& start, const Operand& updates);

}  // namespace weft
