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

/// The tensor itself if it has this type, and else a converted copy.
Tensor as_type(const Tensor& tensor, DType dtype);
std::vector<double> to_doubles(const Tensor& tensor);
/// The rows at these positions.
Tensor take_rows(const Tensor& tensor, std::span<const int64_t> positions);
/// The columns of a matrix at these positions.
Tensor take_columns(const Tensor& matrix, std::span<const int64_t> positions);

}  // namespace weft::ml
