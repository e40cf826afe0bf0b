#pragma once

// Moving numbers between the lanes of vectors.

#include "emit/number.h"
#include "weft/ir/ops.h"

namespace weft::codegen::cpu {

/// The bits of a vector as one of wider or narrower elements.
Number reinterpret(Number x, DType dtype);

/// The `count` lanes of `x`, then `filler` up to `lanes`.
Number pad_lanes(Number x, int count, int lanes, Scalar filler);

/// Combines all lanes into a scalar, in halves.
Number reduce_lanes(ir::Reduction kind, Number x);

/// Combines the lanes of each of some vectors into one lane of the result, whose lanes are a power of two:
/// the last is repeated. There are at least two vectors, and at most twice as many as they have lanes.
Number reduce_each(ir::Reduction kind, Numbers vectors);

/// Transposes a square of vectors whose side is a power of two.
Numbers transpose_lanes(Numbers rows);

}  // namespace weft::codegen::cpu
