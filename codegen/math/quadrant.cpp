#include "math/quadrant.h"

#include <numbers>

#include "emit/control.h"
#include "math/polynomial.h"

namespace weft::codegen::math {
namespace {

/// Cody and Waite's reduction: subtracts a multiple of pi / 2 piece by piece.
Angle reduce_moderate(Number a) {
  const Format format(a);
  const Table pieces = half_pi(format);
  const Number biased = fma(a, 2 * std::numbers::inv_pi, format.rounder), count = biased - format.rounder;
  const Extended tail = product(count, -pieces[1], -pieces[2]);
  const Extended rest = exact_sum(fma(count, -pieces[0], a), tail.high);
  return {format.bits(biased), {rest.high, rest.low + tail.low}};
}

/// Payne and Hanek's reduction, of a scalar f64 of at least 1: multiplies the significand by the 192 digits
/// of 2 / pi that decide the product modulo 4. Earlier digits only add whole turns.
Angle reduce_huge(Number a) {
  const Format format(a);
  const Number significand = (format.bits(a) & format.mantissa_mask()) | (format.mantissa_mask() + 1);
  // For a = significand * 2^e, the first digit to count has the weight 2^(1 - e) and is digit e + 62 of the
  // table.
  const Number first = (format.bits(a) >> format.mantissa_bits) - (format.bias + format.mantissa_bits - 62);
  const Number table =
      Number::constants(a.builder(), u64, llvm::to_vector_of<Scalar>(coefficients::two_over_pi));
  const auto digits = [&, word = first >> 6, shift = first & 63](int i) {
    return (table.lane(word + i) << shift) | (table.lane(word + (i + 1)) >> 1 >> (63 - shift));
  };
  const Number middle = digits(1), partial = significand * middle;
  const Number low = partial + multiply_high(significand, digits(2));
  const Number high =
      significand * digits(0) + multiply_high(significand, middle) + convert(low < partial, u64);

  // Two bits of quadrant, then 126 of a signed fraction, of which no f64 cancels more than 62.
  const auto scaled = [](Number bits, double scale) { return convert(bitcast(bits, i64), f64) * scale; };
  const Extended fraction = exact_sum(scaled(bitcast(high << 2, i64) >> 12, 0x1p-52),
                                      scaled(((high & 0x3ff) << 42) | (low >> 22), 0x1p-104));
  const Table pieces = half_pi(format);
  const Extended rest = product(fraction.high, pieces[0], pieces[1]);
  return {(high + (uint64_t{1} << 61)) >> 62,
          {rest.high, fma(fraction.low + scaled(low & 0x3fffff, 0x1p-126), pieces[0], rest.low)}};
}

}  // namespace

Angle reduce_angle(Number a) {
  const Format format(a);
  // Below this bound, three pieces of pi / 2 are enough for the floats nearest to its multiples.
  const auto is_huge = [&](Number x) { return (x > format.pick(0x1p18, 0x1p40)) & (x < infinity); };
  const Angle moderate = reduce_moderate(a);
  const Numbers initial = {moderate.quadrant, moderate.rest.high, moderate.rest.low};

  // Huge angles are rare, so a loop over the lanes keeps their code short.
  const auto mend_lane = [&](Number lane, const Numbers& state) {
    return replace_when(is_huge(a.lane(lane)), state, [&]() -> Numbers {
      const auto [quadrant, rest] = reduce_huge(convert(a.lane(lane), f64));
      const Number high = convert(rest.high, a.dtype());
      const Number low = convert(rest.high - convert(high, f64) + rest.low, a.dtype());
      return {state[0].with_lane(lane, convert(quadrant, format.word)), state[1].with_lane(lane, high),
              state[2].with_lane(lane, low)};
    });
  };
  const Numbers angle = replace_when(any(is_huge(a)), initial, [&] {
    return fold_range(0, Number::constant(a.builder(), i64, std::max(a.lanes(), 1)), initial, mend_lane);
  });
  return {angle[0], {angle[1], angle[2]}};
}

}  // namespace weft::codegen::math
