#pragma once

// Between the types that tensors have and those that kernels compute in. A narrow float travels as the f32
// with the same value. Everything here gives the results of `Scalar::to`.

#include "emit/number.h"

namespace weft::codegen {

/// The type of an element in memory: an unsigned integer for a bool or a narrow float, else the type itself.
DType storage_type(DType dtype);

/// The number that stored bits stand for.
Number decode(Number stored, DType dtype);
/// The bits of a number of `ir::compute_type(dtype)`, rounded to nearest even if `dtype` is narrow.
Number encode(Number x, DType dtype);

/// `x`, of any type, as a cast to `dtype` leaves it.
Number cast(Number x, DType dtype);

}  // namespace weft::codegen
