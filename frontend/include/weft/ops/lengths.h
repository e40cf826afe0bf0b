#pragma once

// Axes whose size is known only when the graph runs. The shape of a value has the *bound* of such an axis,
// and its *length* is a value of the graph. Every op gives what it would give at the exact size, whatever
// lies in the *padding* between the two.

#include "weft/ops/axes.h"

namespace weft {

/// Whether any of the axes has a length that may be less than its extent.
bool is_bounded(const Operand& x, const Axes& axes = {});

/// The size of an axis in this run, as an i64 of rank 0. Use it where `x.shape(axis)` would be the bound. It
/// is refused where examples have lengths of their own.
Value length(const Operand& x, int64_t axis);
/// The same for each example that has a length of its own, as i64s that broadcast against `x`.
Value lengths(const Operand& x, int64_t axis);
/// How many elements a reduction over the axes combines, as i64s that broadcast against its result.
Value count_along(const Operand& x, const Axes& axes = {}, bool keepdim = false);

/// The first `count` positions of an axis, for an integer of one element. One that is negative or larger than
/// the axis fails the run.
Value with_length(const Operand& x, int64_t axis, const Operand& count);
/// Gives each example along `examples_axis` a length of its own along `axis`, from a vector of integers. The
/// ops that follow treat each example as if it had just that size. An output has zeros in the rest.
///
///     Value sentence = mean(encoder(with_lengths(tokens, 1, counts)), 1);
Value with_lengths(const Operand& x, int64_t axis, const Operand& counts, int64_t examples_axis = 0);
/// `x` at its bounds, with `value` in the padding. The result has a fixed size.
Value padded(const Operand& x, Scalar value = 0);

/// `x` broadcast to the shape of `model`, with its lengths.
Value expand_as(const Operand& x, const Operand& model);
/// As `reshape`, to sizes that are integers of one element, such as `length(x, 1)`.
Value dynamic_reshape(const Operand& x, const Operands& sizes);

}  // namespace weft
