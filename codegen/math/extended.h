#pragma once

// Numbers of about twice the precision of their type, for the steps where one rounding is too many.

#include "emit/number.h"

namespace weft::codegen::math {

/// The sum `high + low`, where `low` is far the smaller.
struct Extended {
  Number high, low;
};

/// Exact if `a` is a multiple of the last place of `b`, as it is when |a| >= |b|.
inline Extended exact_sum(const Term& a, const Term& b) {
  const Number sum = a + b;
  return {sum, (a - sum) + b};
}

inline Extended exact_product(const Term& a, const Term& b) {
  const Number product = a * b;
  return {product, fma(a, b, -product)};
}

/// `a * (high + low)`.
inline Extended product(const Term& a, const Term& high, const Term& low) {
  const Extended leading = exact_product(a, high);
  return {leading.high, fma(a, low, leading.low)};
}

/// Ignores `x.low` where `x.high` alone makes the result zero, infinite or NaN.
Number exp(const Extended& x);
/// Of a positive, finite number.
Extended extended_log(Number x);

}  // namespace weft::codegen::math
