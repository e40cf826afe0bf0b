#pragma once

// The layout of f32 and f64, so that one formula serves both.

#include <cmath>
#include <limits>

#include "emit/number.h"

namespace weft::codegen::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Format {
  explicit Format(Number x)
      : dtype(x.dtype()),
        word(pick(u32, u64)),
        mantissa_bits(pick(23, 52)),
        bias(pick(127, 1023)),
        rounder(std::ldexp(1.5, mantissa_bits)) {}

  template <class T>
  T pick(T for_f32, T for_f64) const {
    return dtype == f32 ? for_f32 : for_f64;
  }

  Number bits(Number x) const { return bitcast(x, word); }
  uint64_t bits(double constant) const { return Scalar(constant).bits(dtype); }
  Number from_bits(Number bits) const { return bitcast(bits, dtype); }
  uint64_t mantissa_mask() const { return (uint64_t{1} << mantissa_bits) - 1; }
  double least_normal() const { return std::ldexp(1.0, 1 - bias); }

  DType dtype;
  DType word;  ///< the unsigned integer of the same width
  int mantissa_bits;
  int bias;
  /// Adding this rounds a float to an integer, which the low bits of the sum then hold. That stands in for
  /// the conversions between f64 and i64 that AVX2 lacks.
  double rounder;
};

/// `copysign` for a magnitude whose sign bit is clear, in one instruction less. Otherwise the signs multiply.
inline Number with_sign_of(Number magnitude, Number x) {
  const Format format(x);
  return format.from_bits(format.bits(magnitude) ^ (format.bits(x) & format.bits(-0.0)));
}

}  // namespace weft::codegen::math
