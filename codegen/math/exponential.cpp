#include <numbers>

#include "math/extended.h"
#include "math/functions.h"
#include "math/polynomial.h"

namespace weft::codegen::math {
namespace {

/// x = count * step * log(2) + rest, with an integer count and |rest| <= step * log(2) / 2.
class Reduction {
 public:
  /// `step` is a power of two.
  Reduction(Number x, double step, int offset) : format_(x), step_(step) {
    const double rounder = format_.rounder + format_.bias + offset;
    biased_ = fma(x, std::numbers::log2e / step, rounder);
    count_ = biased_ - rounder;
    leading_ = fma(count_, -step * ln2(format_)[0], x);
  }

  /// The rest is `leading()`, which is exact, plus `trailing()`.
  Number leading() const { return leading_; }
  Number trailing() const { return count_ * (-step_ * ln2(format_)[1]); }
  Number rest() const { return fma(count_, -step_ * ln2(format_)[1], leading_); }

  /// count + offset + bias, in the low bits of a word.
  Number exponent() const { return format_.bits(biased_); }
  /// 2^(count + offset), or zero for the first power below the normal range.
  Number power() const { return format_.from_bits(exponent() << format_.mantissa_bits); }

 private:
  Format format_;
  double step_;
  Number biased_, count_, leading_;
};

/// A little past the logarithm of the largest float.
double overflow_bound(const Format& format) { return (format.bias + 1.25) * std::numbers::ln2; }

/// exp(high + low) - 1 - high, for a reduced argument.
Number expm1_tail(Number high, Number low) {
  const Number r = high + low;
  return fma(r * r, polynomial(r, coefficients::expm1_f32, coefficients::expm1_f64), low);
}

}  // namespace

// exp(x) = exp(rest) * 2^count * 2^count. Two factors reach the subnormals and infinity, and the longer
// polynomial costs less than splitting one power in two. At the lower bound the factor is zero, so that a
// very negative argument takes no slow path for underflow in the processor.
Number exp(Number x) {
  const Format format(x);
  const Reduction reduced(clamp(x, -2 * format.bias * std::numbers::ln2, overflow_bound(format)), 2, 0);
  const Number r = reduced.rest(), power = reduced.power();
  return fma(polynomial(r, coefficients::exp_wide_f32, coefficients::exp_wide_f64), r, 1) * power * power;
}

// With no large results to reach, one factor covers the subnormals: the polynomial is scaled down and the
// power up.
Number exp_nonpositive(Number x) {
  constexpr int offset = 64;
  const double scale = std::ldexp(1.0, -offset);
  const Reduction reduced(greater(-(Format(x).bias + offset) * std::numbers::ln2, x), 1, offset);
  const Number r = reduced.rest();
  const Number slope = polynomial(r, coefficients::exp_narrow_f32, coefficients::exp_narrow_f64, scale);
  return fma(slope, r, scale) * reduced.power();
}

Number exp(const Extended& x) {
  const Format format(x.high);
  const double underflow_bound = -(format.bias + format.mantissa_bits + 2) * std::numbers::ln2;
  const Number bounded = clamp(x.high, underflow_bound, overflow_bound(format));
  const Reduction reduced(bounded, 1, format.bias);
  const Number low = select(equal(bounded, x.high), x.low, 0) + reduced.trailing();
  const Extended linear = exact_sum(1, reduced.leading());
  const Number significand = linear.high + (linear.low + expm1_tail(reduced.leading(), low));
  // The exponent holds the bias twice, once for each of its halves.
  const Number half = reduced.exponent() >> 1;
  return significand * format.from_bits(half << format.mantissa_bits) *
         format.from_bits((reduced.exponent() - half) << format.mantissa_bits);
}

// exp(x) - 1 = 2 (h - 1/2 + h (exp(rest) - 1)) with h = 2^(count - 1), which cannot overflow.
Number expm1(Number x) {
  const Format format(x);
  const Reduction reduced(clamp(x, -64, overflow_bound(format)), 1, -1);
  const Number h = reduced.power();
  const Number half =
      fma(h, expm1_tail(reduced.leading(), reduced.trailing()), fma(h, reduced.leading(), h - 0.5));
  return select(abs(x) < 0x1p-64, x, half + half);
}

// tanh(a) = e / (e + 1) with e = (exp(2 a) - 1) / 2. Nothing cancels, and the quotient damps the error of a
// large e, so the reduction can leave out its trailing part.
Number tanh(Number x) {
  const Reduction reduced(lesser(20, abs(x)), 0.5, 0);
  const Number r = reduced.leading(), power = reduced.power();
  const Number small =
      fma(r * r, polynomial(r, coefficients::half_expm1_f32, coefficients::half_expm1_f64), r);
  const Number e = fma(power, small, fma(power, 0.5, -0.5));
  return with_sign_of(e / (e + 1), x);
}

}  // namespace weft::codegen::math
