#include "emit/control.h"
#include "math/format.h"
#include "math/functions.h"

namespace weft::codegen::math {

// Long division with nearly a whole significand for each digit, so one step is enough for a quotient below
// 2^21. A step divides by |y| times a power of two, large enough that the quotient's integer part is a float.
// The rounded quotient is then at most one too large, and the FMA is exact.
Number fmod(Number x, Number y) {
  const Format format(x);
  const Number divisor = abs(y);
  const Number normal = select(divisor < format.least_normal(), divisor * 0x1p64, divisor);
  const uint64_t digit_scale = format.bits(std::ldexp(1.0, 2 - format.mantissa_bits));
  const Number significand = format.from_bits((format.bits(normal) & format.mantissa_mask()) | digit_scale);

  const auto unfinished = [&](const Numbers& state) { return any(state[0] >= divisor); };
  const auto step = [&](const Numbers& state) -> Numbers {
    const Number rest = state[0], binade = format.from_bits(format.bits(rest) & format.bits(infinity));
    const Number multiple = greater(binade * significand, divisor);
    const Number next = fma(-trunc(rest / multiple), multiple, rest);
    return {select(rest >= divisor, select(next < 0, next + multiple, next), rest)};
  };
  const Number dividend = select((abs(x) < infinity) & (divisor > 0), abs(x), not_a_number);
  return copysign(repeat_while({dividend}, unfinished, step)[0], x);
}

}  // namespace weft::codegen::math
