#pragma once

// For the functions that are written in terms of other public ones.

#include <fmt/core.h>

#include "bounded/sizes.h"
#include "weft/grad.h"
#include "weft/ops.h"

namespace weft::detail {

/// The float type that an op on floats returns for this operand.
inline DType float_type(const Operand& x) { return is_float(x.type().dtype) ? x.type().dtype : f32; }

inline Value cast_if_needed(const Operand& x, DType dtype) {
  return x.number() == nullptr && x.type().dtype == dtype ? x.value() : cast(x, dtype);
}

/// The operand as an f32, unless it is an f64.
inline Value widened(const Operand& x) { return cast_if_needed(x, x.type().dtype == f64 ? f64 : f32); }

/// One position of an axis of fixed size, which stays with extent 1. Unlike `dynamic_slice`, it trusts the
/// i64 `position`.
Value slice_at(const Value& x, int64_t axis, const Value& position);

/// A function of floats. It is computed in at least f32, and rounded once.
template <class Formula>
Value formula(std::string_view name, const Operand& x, Formula body) {
  const Scope scope(name, x);
  return cast_if_needed(body(widened(x)), float_type(x));
}

/// The same with a derivative `slope(x, y)`, for a formula whose own would lose accuracy or meet 0 times
/// infinity.
template <class Formula, class Slope>
Value formula(std::string_view name, const Operand& x, Formula body, Slope slope) {
  return formula(name, x, [&](const Value& input) {
    return custom_gradient(body(input), {input},
                           [&](const Value& y, const Value& g) { return std::vector{g * slope(input, y)}; });
  });
}

}  // namespace weft::detail
