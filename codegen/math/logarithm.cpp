#include <numbers>

#include "math/extended.h"
#include "math/functions.h"
#include "math/polynomial.h"

namespace weft::codegen::math {
namespace {

/// 2^exponent * (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
struct Parts {
  Number exponent, fraction;
};

/// Of a positive normal number.
Parts split_normal(Number x) {
  const Format format(x);
  const uint64_t least = format.bits(std::numbers::sqrt2 / 2);
  // A significand from sqrt(2) up carries into the exponent.
  const Number shifted = format.bits(x) + (format.bits(1.0) - least);
  const Number biased = format.from_bits((shifted >> format.mantissa_bits) | format.bits(format.rounder));
  return {biased - (format.rounder + format.bias),
          format.from_bits((shifted & format.mantissa_mask()) + least) - 1};
}

Parts split(Number x) {
  const Number subnormal = x < Format(x).least_normal();
  const Parts parts = split_normal(select(subnormal, x * 0x1p64, x));
  return {parts.exponent - select(subnormal, x.like(64), 0), parts.fraction};
}

// With s = f / (2 + f), log(1 + f) = 2 s + s^3 P(s^2) = f - s (f - s^2 P(s^2)). The second form leads with f,
// which is exact. `small` is added before the roundings that would lose it.
Number log_of_parts(const Parts& parts, const Term& small) {
  const auto [k, f] = parts;
  const Table log2 = ln2(Format(f));
  const Number s = f / (f + 2), z = s * s;
  const Number factor = fma(z, polynomial(z, coefficients::log_f32, coefficients::log_f64), -f);
  return fma(k, log2[0], f + fma(s, factor, fma(k, log2[1], small)));
}

/// `result` where `x` is positive and finite, and the logarithm of `x` elsewhere.
Number with_special_values(Number result, Number x) {
  return select(x <= 0, select(x < 0, x.like(not_a_number), -infinity), select(x < infinity, result, x));
}

}  // namespace

Number log(Number x) { return with_special_values(log_of_parts(split(x), 0), x); }

// log(1 + x) = log(u) + (1 + x - u) / u to first order, where u is the rounded sum.
Number log1p(Number x) {
  const Number u = x + 1;
  const Number result = log_of_parts(split_normal(u), (x - (u - 1)) / u);
  return select(equal(u, 1), x, with_special_values(result, u));
}

// log(1 + f) = 2 s + s^3 (2/3 + s^2 P(s^2)). Only P, under 2^-12 of the sum, is left in working precision.
Extended extended_log(Number x) {
  const Format format(x);
  const auto [k, f] = split(x);
  const Extended divisor = exact_sum(2, f);
  const Number reciprocal = 1 / divisor.high, s = f * reciprocal;
  const Number s_error = fma(-s, divisor.low, fma(-s, divisor.high, f)) * reciprocal;

  const Extended square = exact_product(s, s), cube = product(s, square.high, square.low);
  const Number z = square.high;
  const Number p = polynomial(z, coefficients::precise_log_f32, coefficients::precise_log_f64);
  const auto two_thirds = format.pick<Table>(coefficients::two_thirds_f32, coefficients::two_thirds_f64);
  const Number factor = fma(z, p, two_thirds[0]);
  const Number factor_low = fma(z, p, two_thirds[0] - factor) + fma(square.low, p, two_thirds[1]);
  const Extended cubic = product(cube.high, factor, factor_low);

  const Extended whole = product(k, ln2(format)[0], ln2(format)[1]);
  const Extended series = exact_sum(s + s, cubic.high), sum = exact_sum(whole.high, series.high);
  // The error in s enters through the derivative, 2 / (1 - s^2).
  const Number low = fma(s_error + s_error, fma(z, z, z) + 1, fma(cube.low, factor, cubic.low));
  return {sum.high, low + series.low + whole.low + sum.low};
}

}  // namespace weft::codegen::math
