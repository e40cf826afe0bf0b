#pragma once

// The elementwise functions that ONNX lacks, or defines for fewer operands than weft does.

#include "wire.h"

namespace weft::onnx::exporter {

// Of f32 or f64.
Wire expm1(const Wire& x);
Wire log1p(const Wire& x);
Wire erf(const Wire& x);
Wire atan2(const Wire& y, const Wire& x);
/// Truncates and saturates, with NaN as 0.
Wire to_integer(const Wire& x, DType dtype);

// Of integers, as ops.td defines them.
Wire quotient(const Wire& a, const Wire& b);
Wire shift_left(const Wire& x, const Wire& count);
Wire shift_right(const Wire& x, const Wire& count);

}  // namespace weft::onnx::exporter
