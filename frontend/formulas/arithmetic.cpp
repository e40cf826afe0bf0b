#include <algorithm>
#include <limits>

#include "formulas/formula.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

/// Whether a truncating division leaves a remainder on the other side of zero than a flooring one.
Value is_off_by_one(const Value& rest, const Operand& divisor) {
  return (rest != 0) & ((rest < 0) != (divisor < 0));
}

double largest(DType dtype) {
  if (dtype == f64) return std::numeric_limits<double>::max();
  if (dtype == f8e4m3fn) return 448;
  return Scalar::from_bits(dtype, Scalar(std::numeric_limits<double>::infinity()).bits(dtype) - 1)
      .as<double>();
}

}  // namespace

// The order of `DType` is bool, unsigned, signed, floats, each by width.
DType promote_types(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (is_unsigned(low) && is_signed(high) && size_of(low) >= size_of(high)) {
    if (low == u64) fail("no type holds both u64 and {}; cast one of them", name_of(high));
    return low == u8 ? i16 : low == u16 ? i32 : i64;
  }
  if (low == f8e4m3fn && high == f8e5m2) return f16;
  return low == f16 && high == bf16 ? f32 : high;
}

Value saturate_cast(const Operand& x, DType dtype) {
  const Scope scope("saturate_cast", x);
  if (!is_float(dtype)) scope.fail(fmt::format("expected a float type, found {}", name_of(dtype)));
  // An f64 holds every integer that is not clipped, except in bf16 and f32, which no integer overflows.
  if (!is_float(x.type().dtype) && dtype >= bf16) return cast(x, dtype);
  const Value wide = dtype == f64 ? cast(x, f64) : detail::widened(x);
  return cast(clip(wide, -largest(dtype), largest(dtype)), dtype);
}

Value floor_divide(const Operand& a, const Operand& b) {
  const Scope scope("floor_divide", a);
  const DType dtype = fmod(a, b).dtype();
  if (!is_float(dtype)) return trunc_divide(a, b) - cast(is_off_by_one(fmod(a, b), b) & (b != 0), dtype);
  // Through the exact remainder, since a / b may round up to an integer.
  const DType wide = dtype == f64 ? f64 : f32;
  const Value x = cast(a, wide), y = cast(b, wide), rest = fmod(x, y);
  const Value quotient = round((x - rest) / y) - cast(is_off_by_one(rest, y), wide);
  const Value ratio = x / y;  // has the sign that a zero needs
  return cast(stop_gradient(where(y == 0, ratio, where(quotient == 0, ratio * 0, quotient))), dtype);
}

Value remainder(const Operand& a, const Operand& b) {
  const Scope scope("remainder", a);
  const Value rest = fmod(a, b);
  return where(is_off_by_one(rest, b), rest + b, rest);
}

Value logical_not(const Operand& x) {
  const Scope scope("logical_not", x);
  return ~detail::cast_if_needed(x, boolean);
}

Value logical_and(const Operand& a, const Operand& b) {
  const Scope scope("logical_and", a);
  return detail::cast_if_needed(a, boolean) & detail::cast_if_needed(b, boolean);
}

Value logical_or(const Operand& a, const Operand& b) {
  const Scope scope("logical_or", a);
  return detail::cast_if_needed(a, boolean) | detail::cast_if_needed(b, boolean);
}

Value logical_xor(const Operand& a, const Operand& b) {
  const Scope scope("logical_xor", a);
  return detail::cast_if_needed(a, boolean) ^ detail::cast_if_needed(b, boolean);
}

}  // namespace weft
