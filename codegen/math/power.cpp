#include "math/extended.h"
#include "math/format.h"
#include "math/functions.h"

namespace weft::codegen::math {

// |base|^exponent = exp(exponent * log |base|). The product can be in the hundreds and its absolute error is
// the result's relative error, so it is extended.
Number pow(Number base, Number exponent) {
  const Number a = abs(base), finite = a < infinity;
  const Extended logarithm = extended_log(a);
  const Number high = select(equal(a, 0), -infinity, select(finite, logarithm.high, a));
  const Number magnitude =
      select(equal(a, 1) | equal(exponent, 0), 1, exp(product(exponent, high, logarithm.low)));

  const Number half = exponent * 0.5;
  const Number integer = equal(trunc(exponent), exponent), odd = integer & unequal(trunc(half), half);
  return select((base < 0) & finite & ~integer, not_a_number, with_sign_of(magnitude, select(odd, base, 0)));
}

}  // namespace weft::codegen::math
