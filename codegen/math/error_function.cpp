#include "math/functions.h"
#include "math/polynomial.h"

namespace weft::codegen::math {
namespace {

// erf = n / (n + d), where n / d approximates the odds erf / erfc. As d vanishes, so does the effect of
// rounding in n, which a plain quotient of polynomials would keep, and the result settles on exactly 1.
Number erf_by_odds(Number magnitude) {
  const Number a = lesser(coefficients::erf_odds_bound, magnitude);
  const Number n = fma(a, polynomial(a, coefficients::erf_odds_p_f32), a);
  return n / (fma(a, polynomial(a, coefficients::erf_odds_q_f32), n) + 1);
}

// erfc(6) is less than half the last place of an f64 below 1.
Number erf_by_ranges(Number a) {
  const Number near = fma(a, polynomial(a * a, coefficients::erf_near_f64), a);
  const Number far = 1 - exp_nonpositive(polynomial(lesser(6, a) - 1, coefficients::erf_far_f64));
  return select(a < 1, near, far);
}

}  // namespace

Number coarse_erf(Number x, llvm::function_ref<Number(Number)> exp2) {
  const Number a = abs(x);
  return with_sign_of(1 - exp2(a * polynomial(a, coefficients::erfc_power_f32)), x);
}

Number erf(Number x) {
  return with_sign_of(x.dtype() == f32 ? erf_by_odds(abs(x)) : erf_by_ranges(abs(x)), x);
}

}  // namespace weft::codegen::math
