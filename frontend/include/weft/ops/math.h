#pragma once

// Functions of each element. Those that only floats have turn integers and bools into f32.

#include "weft/value.h"

namespace weft {

Value exp(const Operand& x);
/// `exp(x) - 1`, accurate near 0.
Value expm1(const Operand& x);
Value log(const Operand& x);
/// `log(1 + x)`, accurate near 0.
Value log1p(const Operand& x);
Value sqrt(const Operand& x);
/// `1 / sqrt(x)`.
Value rsqrt(const Operand& x);
Value erf(const Operand& x);

Value sin(const Operand& x);
Value cos(const Operand& x);
Value tan(const Operand& x);
Value asin(const Operand& x);
Value acos(const Operand& x);
Value atan(const Operand& x);
/// The angle of the point `(x, y)`.
Value atan2(const Operand& y, const Operand& x);
Value sinh(const Operand& x);
Value cosh(const Operand& x);
Value tanh(const Operand& x);
Value asinh(const Operand& x);
Value acosh(const Operand& x);
Value atanh(const Operand& x);

Value abs(const Operand& x);
/// -1, 0 or 1; 0 for NaN.
Value sign(const Operand& x);
Value reciprocal(const Operand& x);
Value square(const Operand& x);
/// `x` within `[low, high]`. At a bound, `x` gets no gradient if both are C++ numbers, and else half.
Value clip(const Operand& x, const Operand& low, const Operand& high);

Value floor(const Operand& x);
Value ceil(const Operand& x);
Value trunc(const Operand& x);
/// To the nearest integer, and from halfway to the even one.
Value round(const Operand& x);

Value isnan(const Operand& x);
Value isinf(const Operand& x);
Value isfinite(const Operand& x);

}  // namespace weft
