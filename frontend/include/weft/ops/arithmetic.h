#pragma once

// Operands are broadcast together and promoted to one type.
// A C++ number takes the type of the tensor beside it.

#include <string_view>

#include "weft/value.h"

namespace weft {

/// The type of an op on tensors of these two types. Throws for u64 with a signed integer, which no type
/// holds.
DType promote_types(DType a, DType b);

/// Converts each element as `Scalar::to` does.
Value cast(const Operand& x, DType dtype);
/// Like `cast`, but a number too large for a float type becomes its largest finite one.
Value saturate_cast(const Operand& x, DType dtype);
/// Reads each element's bits as another type of the same width.
Value bitcast(const Operand& x, DType dtype);

// Integers wrap around.

/// Negation, which bools do not have.
Value operator-(const Operand& x);
/// `-x`.
inline Value neg(const Operand& x) { return -x; }
/// The sum. Of bools it is their "or".
Value operator+(const Operand& a, const Operand& b);
/// The difference, which bools do not have.
Value operator-(const Operand& a, const Operand& b);
/// The product of each pair of elements. Of bools it is their "and".
Value operator*(const Operand& a, const Operand& b);
/// Integers divide to an f32.
Value operator/(const Operand& a, const Operand& b);
/// Rounds the quotient down. An integer over 0 is 0.
Value floor_divide(const Operand& a, const Operand& b);
/// Rounds the quotient toward zero. An integer over 0 is 0.
Value trunc_divide(const Operand& a, const Operand& b);
/// What `floor_divide` leaves: it has the sign of `b`. An integer modulo 0 is itself.
Value remainder(const Operand& a, const Operand& b);
/// `remainder`: as in Python, not as in C++.
inline Value operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
/// What `trunc_divide` leaves: it has the sign of `a`.
Value fmod(const Operand& a, const Operand& b);
/// Of integers, a negative power is 0 unless the base is 1 or -1.
Value pow(const Operand& base, const Operand& exponent);
/// NaN if either is.
Value maximum(const Operand& a, const Operand& b);
/// NaN if either is.
Value minimum(const Operand& a, const Operand& b);

/// `a = a + b`. Copies of `a` keep the old value, and so does a variable that it was read from.
inline Value& operator+=(Value& a, const Operand& b) { return a = Operand(a, b.location()) + b; }
/// `a = a - b`.
inline Value& operator-=(Value& a, const Operand& b) { return a = Operand(a, b.location()) - b; }
/// `a = a * b`.
inline Value& operator*=(Value& a, const Operand& b) { return a = Operand(a, b.location()) * b; }
/// `a = a / b`.
inline Value& operator/=(Value& a, const Operand& b) { return a = Operand(a, b.location()) / b; }

/// Bools, like every comparison; false where either is NaN.
Value operator==(const Operand& a, const Operand& b);
/// True where either is NaN.
Value operator!=(const Operand& a, const Operand& b);
/// False where either is NaN.
Value operator<(const Operand& a, const Operand& b);
/// False where either is NaN.
Value operator<=(const Operand& a, const Operand& b);
/// False where either is NaN.
Value operator>(const Operand& a, const Operand& b);
/// False where either is NaN.
Value operator>=(const Operand& a, const Operand& b);

// Logic takes any type, in which all but zero is true, and gives bools.

/// True where `x` is zero.
Value logical_not(const Operand& x);
/// True where both are.
Value logical_and(const Operand& a, const Operand& b);
/// True where at least one is.
Value logical_or(const Operand& a, const Operand& b);
/// True where exactly one is.
Value logical_xor(const Operand& a, const Operand& b);
/// `logical_not`.
inline Value operator!(const Operand& x) { return logical_not(x); }
/// `logical_and`. Both sides are always computed.
inline Value operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
/// `logical_or`. Both sides are always computed.
inline Value operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }

// Without these, a `Value` would match the built-in operators on bool equally well.

/// `logical_not`.
inline Value operator!(const Value& x) { return logical_not(x); }
/// `logical_and`.
inline Value operator&&(const Value& a, const Operand& b) { return logical_and(Operand(a, b.location()), b); }
/// `logical_or`.
inline Value operator||(const Value& a, const Operand& b) { return logical_or(Operand(a, b.location()), b); }

// Bit operations take integers and bools, and shifts only integers. A shift by a negative count, or by the
// width or more, shifts all bits out.

/// Flips every bit, or negates a bool.
Value operator~(const Operand& x);
/// The bits that are set in both.
Value operator&(const Operand& a, const Operand& b);
/// The bits that are set in at least one.
Value operator|(const Operand& a, const Operand& b);
/// The bits that are set in exactly one.
Value operator^(const Operand& a, const Operand& b);
/// Shifts left, filling with zeros.
Value operator<<(const Operand& a, const Operand& count);
/// Shifts right, filling with the sign bit of a signed type and else with zeros.
Value operator>>(const Operand& a, const Operand& count);

/// `if_true` where the bool `condition` holds, and `if_false` elsewhere.
Value where(const Operand& condition, const Operand& if_true, const Operand& if_false);

/// The matrix product over the last two axes, broadcast over the others. A vector is a row on the left and a
/// column on the right.
Value matmul(const Operand& a, const Operand& b);

/// Sums of products in Einstein's notation, such as "bij,bjk->bik", with "..." for broadcast axes. Operands
/// are contracted in pairs, in the order that needs the fewest multiplications.
Value einsum(std::string_view equation, const Operands& operands);

}  // namespace weft
