#pragma once

// Moving numbers between the lanes of vectors.

#include "emit/number.h"
#include "weft/ir/ops.h"

namespace weft::codegen::cpu {

/// The `count` lanes of `x`, then `filler` up to `lanes`.
Number pad_lanes(Number x, int count, int lanes, Scalar filler);

/// Combines all lanes into a scalar, in halves.
Number reduce_lanes(ir::Reduction kind, Number x);

/// Transposes a square of vectors whose side is a power of two.
Numbers transpose_lanes(Numbers rows);

}  // namespace weft::codegen::cpu
