#pragma once

#include <optional>

#include "weft/value.h"

namespace weft {

/// A copy of the data as it is now. Ops make one of any `Tensor` that they are given.
Value constant(const Tensor& data, Location where = Location::current());

/// One number in every element. Without a type it is a bool, an i64 or an f32, as the number is.
Value full(Shape shape, Scalar value, std::optional<DType> dtype = {}, Location where = Location::current());
/// A value of rank 0.
inline Value scalar(Scalar value, std::optional<DType> dtype = {}, Location where = Location::current()) {
  return full({}, value, dtype, where);
}
/// 0 in every element.
inline Value zeros(Shape shape, DType dtype = f32, Location where = Location::current()) {
  return full(std::move(shape), 0, dtype, where);
}
/// 1 in every element.
inline Value ones(Shape shape, DType dtype = f32, Location where = Location::current()) {
  return full(std::move(shape), 1, dtype, where);
}
/// One number in the type and shape of `model`, with its lengths.
Value full_like(const Operand& model, Scalar value);
/// 0 in the type and shape of `model`.
inline Value zeros_like(const Operand& model) { return full_like(model, 0); }
/// 1 in the type and shape of `model`.
inline Value ones_like(const Operand& model) { return full_like(model, 1); }

/// The i64s 0, 1, ..., `count` - 1.
Value arange(int64_t count, Location where = Location::current());
/// From `start` up to, but not including, `stop`. Without a type it is f32 if any of the three is a float,
/// else i64.
Value arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {},
             Location where = Location::current());
/// `count` evenly spaced numbers, both ends included.
Value linspace(double start, double stop, int64_t count, DType dtype = f32,
               Location where = Location::current());
/// Ones on the diagonal; square unless `columns` is given.
Value eye(int64_t rows, std::optional<int64_t> columns = {}, DType dtype = f32,
          Location where = Location::current());
/// A new last axis of `classes` with a 1 at each index. An index out of range fails the run.
Value one_hot(const Operand& indices, int64_t classes, DType dtype = i64);

}  // namespace weft
