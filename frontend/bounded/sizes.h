#pragma once

// Ops on sizes that may be known only when the graph runs, for the formulas and the importer.

#include <functional>

#include "weft/error.h"
#include "weft/ir/size.h"
#include "weft/value.h"

namespace weft::detail {

using ir::Size;
using Dims = std::vector<Size>;

/// What an op throws if no bound follows from its operands, and there is no `MaxSize`.
class NoBound : public Error {
 public:
  using Error::Error;
};

/// While it lives, this thread's axes that would have no bound get this one.
class MaxSize {
 public:
  explicit MaxSize(std::optional<int64_t> size) : outer_(std::exchange(current(), size)) {}
  MaxSize(const MaxSize&) = delete;
  MaxSize& operator=(const MaxSize&) = delete;
  ~MaxSize() { current() = outer_; }

  static std::optional<int64_t>& current();

 private:
  std::optional<int64_t> outer_;
};

/// Where examples have lengths of their own, that of the whole axis.
Size length_of(const Value& x, int64_t axis);
Dims lengths_of(const Value& x);
/// Whether they have, along this axis.
bool is_ragged(const Value& x, int64_t axis);
/// As `length_of`, for an op that cannot treat each example by itself. It fails if they differ.
Size common_length(const Value& x, int64_t axis);
/// The numbers, if all are constants.
std::optional<Shape> fixed_shape(const Dims& sizes);

/// The elements of a few integers.
Dims sizes_in(const Value& integers);
/// The elements of a small value, if they are the same in every run.
std::optional<Tensor> constant_in(const Value& x);
/// An i64 of rank 0.
Value value_of(const Size& size);
/// Says that an i64 of rank 0 is from 0 to `most`.
Size count_in(const Value& count, int64_t most);
/// The most that a size can be, or else the `MaxSize`, which nothing checks here.
int64_t bound_of(const Size& size);
/// Fails the call if it is disproved, and else the run if it does not hold.
void expect_at_most(const Size& a, const Size& b, std::string_view message);

/// One size may be -1, for whatever is left.
Value reshape_to(const Value& x, Dims sizes);
/// It broadcasts both ways: a size of 1 keeps the axis of `x`.
Value expand_to(const Value& x, const Dims& sizes);
/// The i64s below `count`.
Value count_up_to(const Size& count);

/// Some positions of an axis.
struct Part {
  Size start, count;
};
/// The part, with a step between its positions, that `choose` gives for the length of the axis. With a
/// `filler` it may reach outside the axis, and its count must rise with the length.
Value part_of(const Value& x, int64_t axis, const std::function<Part(const Size& length)>& choose,
              int64_t step = 1, std::optional<Scalar> filler = {});
/// Python's `start:stop:step` of an axis of this length.
Part slice_of(const Size& length, const std::optional<Size>& start, const std::optional<Size>& stop,
              int64_t step);
/// The first positions of an axis, which has at least so many.
Value first_of(const Value& x, int64_t axis, const Size& count);

/// `x` with another length along an axis. The run fails with `message` unless the two are equal.
Value with_equal_length(const Value& x, int64_t axis, const Size& length, std::string_view message);
/// `x` with fixed sizes. The run fails with `message` unless each axis is as long as it can be.
Value at_longest(Value x, std::string_view message);
/// The positions along an axis of `x`, with its lengths, to broadcast against it.
Value positions_along(const Value& x, int64_t axis);

}  // namespace weft::detail
