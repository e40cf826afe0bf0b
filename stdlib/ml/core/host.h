#pragma once

// Tensors as plain numbers.

#include <span>

#include "weft/tensor.h"

namespace weft::ml {

/// Calls `function` with the elements of a tensor of f32 or f64, as a span.
template <class Function>
decltype(auto) with_floats(const Tensor& tensor, Function function) {
  if (tensor.dtype() == f32) return function(tensor.span<float>());
  return function(tensor.span<double>());
}

/// The squared Euclidean distance, added up in f64.
template <class A, class B>
double squared_difference(const A* a, const B* b, int64_t count) {
  double sums[4] = {};  // independent, so that they are vectorised
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    for (int j = 0; j < 4; ++j) sums[j] += (double{a[i + j]} - b[i + j]) * (double{a[i + j]} - b[i + j]);
  for (; i < count; ++i) sums[0] += (double{a[i]} - b[i]) * (double{a[i]} - b[i]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline double epsilon_of(DType dtype) { return dtype == f32 ? 0x1p-23 : 0x1p-52; }

/// The tensor itself if it has this type, and else a converted copy.
Tensor as_type(const Tensor& tensor, DType dtype);
std::vector<double> to_doubles(const Tensor& tensor);
/// The rows at these positions.
Tensor take_rows(const Tensor& tensor, std::span<const int64_t> positions);
/// `count` rows from `first` on. Where the tensor ends before, its last row is repeated.
Tensor tile_of_rows(const Tensor& tensor, int64_t first, int64_t count);
/// The columns of a matrix at these positions.
Tensor take_columns(const Tensor& matrix, std::span<const int64_t> positions);

}  // namespace weft::ml
