#include "functions.h"

#include <cmath>
#include <numbers>

#include "writer.h"

namespace weft::onnx::exporter {
namespace {

using std::numbers::pi;

Wire abs(const Wire& x) { return elementwise("Abs", {x}); }
Wire log(const Wire& x) { return elementwise("Log", {x}); }
Wire sin(const Wire& x) { return elementwise("Sin", {x}); }

/// Also for -0.
Wire is_negative(const Wire& x) {
  const Wire of_zero = less(x.like(1) / x, x.like(0));
  return less(x, x.like(0)) | of_zero;
}

/// For x in [0, 1]. ONNX Runtime has it only in f32, from which one step reaches f64: the tangent of the
/// remaining angle is so small that it is that angle.
Wire atan(const Wire& x) {
  Wire rough = cast(elementwise("Atan", {cast(x, f32)}), x.dtype);
  if (x.dtype == f32) return rough;
  const Wire sine = sin(rough), cosine = elementwise("Cos", {rough}), opposite = x * cosine - sine;
  return rough + opposite / (cosine + x * sine);
}

/// ONNX shifts only unsigned integers, and leaves counts from their width on undefined.
Wire shift(const Wire& x, const Wire& count, std::string_view direction) {
  const Wire limit = x.like(63);
  if (count.number) {
    if (count.number->as<uint64_t>() > 63) return x.like(0);
    return elementwise("BitShift", {x, count}, {{"direction", direction}});
  }
  const Wire is_within = less_equal(count, limit), safe = count & limit;
  return where(is_within, elementwise("BitShift", {x, safe}, {{"direction", direction}}), x.like(0));
}

}  // namespace

// In both of these, the rounding error of u cancels in the ratio of log(u) and u - 1.

Wire expm1(const Wire& x) {
  const Wire u = elementwise("Exp", {x}), plain = u - 1, corrected = plain * (x / log(u));
  const Wire near_zero = where(equal(u, u.like(1)), x, corrected);
  return where(less(abs(x), x.like(1)), near_zero, plain);
}

Wire log1p(const Wire& x) {
  const Wire u = x + x.like(1), plain = log(u), corrected = plain * (x / (u - 1));
  const Wire near_zero = where(equal(u, u.like(1)), x, corrected);
  return where(less(abs(x), x.like(1)), near_zero, plain);
}

// ONNX Runtime has no kernel for f64. There erf(x) is 2/pi times the integral over t > 0 of exp(-t^2)
// sin(2xt) / t, by the trapezoidal rule. With steps of h, that errs by about erfc(pi/h - |x|): 1e-20 where
// erf reaches 1.
Wire erf(const Wire& x) {
  if (x.dtype == f32) return elementwise("Erf", {x});
  constexpr double step = 0.25, saturation = 6;
  constexpr int terms = 26;
  std::vector<double> frequencies, weights;
  for (int n = terms; n > 0; --n) {
    frequencies.push_back(2 * n * step);
    weights.push_back(std::exp(-n * step * n * step) / n);
  }
  const Wire angles = reshape(x, {x.size(), 1}) * x.writer->constant(Tensor::from(frequencies));
  const Wire sum =
      reshape(reduce("ReduceSum", sin(angles) * x.writer->constant(Tensor::from(weights)), 1), x.shape);
  const Wire inside = (sum + x * step) * (2 / pi), outside = elementwise("Sign", {x});
  return where(less_equal(x.like(saturation), abs(x)), outside, inside);
}

Wire atan2(const Wire& y, const Wire& x) {
  const Wire rise = abs(y), run = abs(x), is_steep = less(run, rise);
  const Wire lesser = where(is_steep, run, rise), ratio = lesser / where(is_steep, rise, run);
  // Two zeros make an angle of 0, and two infinities one of 45 degrees.
  const Wire diagonal = elementwise("Sign", {rise});
  Wire angle = atan(where(equal(rise, run), diagonal, ratio));
  angle = where(is_steep, x.like(pi / 2) - angle, angle);
  const Wire mirrored = x.like(pi) - angle;
  angle = where(is_negative(x), mirrored, angle);
  return angle * where(is_negative(y), x.like(-1), x.like(1));
}

Wire to_integer(const Wire& x, DType dtype) {
  const double limit = std::ldexp(1, static_cast<int>(8 * size_of(dtype)) - is_signed(dtype));
  const Wire raised = maximum(x, x.like(is_signed(dtype) ? -limit : 0));
  const Wire inside = cast(where(less(x, x.like(limit)), raised, x.like(0)), dtype);
  return where(less_equal(x.like(limit), x), inside.like(limit), inside);
}

// A processor traps on a divisor of 0, and may on -1. For both the quotient is a * b.
Wire quotient(const Wire& a, const Wire& b) {
  const bool has_sign = is_signed(b.dtype);
  if (b.number) return b.is(0) || b.is(-1) ? a * b : a / b;
  Wire is_special = equal(b, b.like(0));
  if (has_sign) is_special = is_special | equal(b, b.like(-1));
  const Wire ordinary = a / where(is_special, b.like(1), b);
  return ordinary * where(is_special, b, b.like(1));
}

Wire shift_left(const Wire& x, const Wire& count) {
  const Wire wide = cast(x, u64);
  return cast(shift(wide, cast(count, u64), "LEFT"), x.dtype);
}

// A negative number is shifted as its complement.
Wire shift_right(const Wire& x, const Wire& count) {
  const Wire wide = cast(x, u64), wide_count = cast(count, u64);
  if (is_unsigned(x.dtype)) return cast(shift(wide, wide_count, "RIGHT"), x.dtype);
  const Wire sign = -cast(less(x, x.like(0)), u64);
  return cast(shift(wide ^ sign, wide_count, "RIGHT") ^ sign, x.dtype);
}

}  // namespace weft::onnx::exporter
