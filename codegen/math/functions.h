#pragma once

// Math functions of f32 and f64, as straight vector code that calls nothing. Each takes scalars or vectors
// and gives a lane the same bits whatever the other lanes hold. Special values are those of C.
// docs/numerics.md has the measured error bounds.

#include "emit/number.h"

namespace weft::codegen::math {

Number exp(Number x);
/// `exp` for x <= 0 or NaN, as in a softmax, in three quarters of the instructions. The last bit may differ.
Number exp_nonpositive(Number x);
Number expm1(Number x);
Number log(Number x);
Number log1p(Number x);
Number pow(Number base, Number exponent);
Number tanh(Number x);
Number erf(Number x);
/// Of an f32, in half the instructions, with an error of 3e-7 of 1 and not of the result. `exp2` may be 2 ulp
/// off.
Number coarse_erf(Number x, llvm::function_ref<Number(Number)> exp2);
Number sin(Number x);
Number cos(Number x);
Number atan2(Number y, Number x);
/// Exact.
Number fmod(Number x, Number y);

}  // namespace weft::codegen::math
