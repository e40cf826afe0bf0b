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

/// Payne and Hanek's reduction, of a scalar of at least 1: multiplies the significand by the 192 digits of
/// 2 / pi that decide the product modulo 4. Earlier digits only add whole turns.
Angle reduce_huge(Number a) {
  const Format format(a);
  const Number bits = convert(format.bits(a), u64);
  const Number significand = (bits & format.mantissa_mask()) | (format.mantissa_mask() + 1);
  // For a = significand * 2^e, the first digit to count has the weight 2^(1 - e) and is digit e + 62 of the
  // table.
  const Number first = (bits >> format.mantissa_bits) - (format.bias + format.mantissa_bits - 62);
  const Number table =
      Number::constants(a.builder(), u64, llvm::to_vector_of<Scalar>(coefficients::two_over_pi));
  const auto digits = [&, word = first >> 6, shift = first & 63](int i) {
    return (table.lane(word + i) << shift) | (table.lane(word + (i + 1)) >> 1 >> (63 - shift));
  };
  const Number middle = digits(1), partial = significand * middle;
  const Number low = partial + multiply_high(significand, digits(2));
  const Number high =
      significand * digits(0) + multiply_high(significand, middle) + convert(low < partial, u64);

  // Two bits of quadrant, then a signed fraction, of which no f32 cancels more than 30 bits and no f64 more
  // than 62. It is cut into three floats.
  const int width = format.mantissa_bits;
  const auto part = [&](int i) {
    const int from = 2 + i * width;
    const Number top = from < 64 ? (high << from) | (low >> (64 - from)) : low << (from - 64);
    const Number whole = i == 0 ? bitcast(top, i64) >> (64 - width) : bitcast(top >> (64 - width), i64);
    return convert(whole, a.dtype()) * std::ldexp(1.0, -(i + 1) * width);
  };
  const Extended fraction = exact_sum(part(0), part(1));
  const Table pieces = half_pi(format);
  const Extended rest = product(fraction.high, pieces[0], pieces[1]);
  return {convert((high + (uint64_t{1} << 61)) >> 62, format.word),
          {rest.high, fma(fraction.low + part(2), pieces[0], rest.low)}};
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
      const auto [quadrant, rest] = reduce_huge(a.lane(lane));
      return {state[0].with_lane(lane, quadrant), state[1].with_lane(lane, rest.high),
              state[2].with_lane(lane, rest.low)};
    });
  };
  const auto mend_lanes = [&] {
    return fold_range(0, Number::constant(a.builder(), i64, a.lanes()), initial, mend_lane);
  };
  const Numbers angle =
      a.lanes() == 0 ? mend_lane(Number(), initial) : replace_when(any(is_huge(a)), initial, mend_lanes);
  return {angle[0], {angle[1], angle[2]}};
}

}  // namespace weft::codegen::math
