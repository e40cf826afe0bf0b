#include "math/functions.h"
#include "math/polynomial.h"
#include "math/quadrant.h"

namespace weft::codegen::math {
namespace {

/// sin(quadrant * pi / 2 + rest).
Number sine(Number quadrant, const Extended& rest) {
  const Format format(rest.high);
  const Number r = rest.high, z = r * r;
  const Number odd = r + fma(r * z, polynomial(z, coefficients::sin_f32, coefficients::sin_f64), rest.low);
  const Number even = 1 + fma(z, polynomial(z, coefficients::cos_f32, coefficients::cos_f64), -r * rest.low);
  const Number sign = format.from_bits(quadrant << (8 * size_of(format.word) - 2));
  return with_sign_of(select(equal(quadrant & 1, 0), odd, even), sign);
}

}  // namespace

Number sin(Number x) {
  const Angle angle = reduce_angle(abs(x));
  return with_sign_of(sine(angle.quadrant, angle.rest), x);
}

Number cos(Number x) {
  const Angle angle = reduce_angle(abs(x));
  return sine(angle.quadrant + 1, angle.rest);
}

// The angle of (x, |y|) is 0, 1 or 2 quarter turns, plus or minus the arc tangent of a ratio of at most 1.
Number atan2(Number y, Number x) {
  const Format format(x);
  const Number across = abs(x), up = abs(y), steep = up > across;
  const Number leftward = bitcast(x, format.pick(i32, i64)) < 0;
  const Number larger = select(steep, up, across), smaller = select(steep, across, up);
  // Two zeros lie on the axis and two infinities on the diagonal.
  const Number ratio = select(equal(up, across), select(equal(up, 0), up, 1), smaller / larger);

  const Number q = select(steep ^ leftward, -ratio, ratio), z = q * q;
  const Number quarters = select(steep, 1, select(leftward, x.like(2), 0));
  const Table pieces = half_pi(format);
  const Number tail =
      fma(q * z, polynomial(z, coefficients::atan_f32, coefficients::atan_f64), quarters * pieces[1]);
  return with_sign_of(fma(quarters, pieces[0], q + tail), y);
}

}  // namespace weft::codegen::math
