#pragma once

// Functions of each element. Those that only floats have turn integers and bools into f32.

#include "weft/value.h"

namespace weft {

/// e to the power `x`.
Value exp(const Operand& x);
/// `exp(x) - 1`, accurate near 0.
Value expm1(const Operand& x);
/// The natural logarithm: minus infinity at 0, and NaN below.
Value log(const Operand& x);
/// `log(1 + x)`, accurate near 0.
Value log1p(const Operand& x);
/// NaN below 0.
Value sqrt(const Operand& x);
/// `1 / sqrt(x)`.
Value rsqrt(const Operand& x);
/// Gauss's error function, in `[-1, 1]`.
Value erf(const Operand& x);

/// The sine of `x` radians.
Value sin(const Operand& x);
/// The cosine of `x` radians.
Value cos(const Operand& x);
/// The tangent of `x` radians.
Value tan(const Operand& x);
/// In `[-pi / 2, pi / 2]`; NaN for `x` outside `[-1, 1]`.
Value asin(const Operand& x);
/// In `[0, pi]`; NaN for `x` outside `[-1, 1]`.
Value acos(const Operand& x);
/// In `[-pi / 2, pi / 2]`.
Value atan(const Operand& x);
/// The angle of the point `(x, y)`.
Value atan2(const Operand& y, const Operand& x);
/// `(exp(x) - exp(-x)) / 2`.
Value sinh(const Operand& x);
/// `(exp(x) + exp(-x)) / 2`.
Value cosh(const Operand& x);
/// `sinh(x) / cosh(x)`, in `[-1, 1]`.
Value tanh(const Operand& x);
/// The inverse of `sinh`.
Value asinh(const Operand& x);
/// The inverse of `cosh`, from 0 up; NaN for `x` below 1.
Value acosh(const Operand& x);
/// The inverse of `tanh`: infinite at -1 and 1, and NaN beyond.
Value atanh(const Operand& x);

/// The magnitude, in the type of `x`. Throws for bools.
Value abs(const Operand& x);
/// -1, 0 or 1; 0 for NaN.
Value sign(const Operand& x);
/// `1 / x`, as a float.
Value reciprocal(const Operand& x);
/// `x * x`, in the type of `x`.
Value square(const Operand& x);
/// `x` within `[low, high]`. At a bound, `x` gets no gradient if both are C++ numbers, and else half.
Value clip(const Operand& x, const Operand& low, const Operand& high);

/// Rounds down. Like the other roundings, it keeps the type of `x`.
Value floor(const Operand& x);
/// Rounds up.
Value ceil(const Operand& x);
/// Rounds toward zero.
Value trunc(const Operand& x);
/// To the nearest integer, and from halfway to the even one.
Value round(const Operand& x);

/// Bools: true for NaN.
Value isnan(const Operand& x);
/// Bools: true for either infinity.
Value isinf(const Operand& x);
/// Bools: true for all but NaN and the infinities.
Value isfinite(const Operand& x);

}  // namespace weft
