#include "weft/scalar.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/native.h"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little, "an element is the low bytes of a 64-bit word");

/// A binary floating-point format with subnormals. Encodings here are without the sign.
struct FloatFormat {
  int exponent_bits, mantissa_bits;
  bool has_infinity = true;

  uint64_t sign() const { return uint64_t{1} << (exponent_bits + mantissa_bits); }
  /// The implicit leading bit of a normal number.
  uint64_t one() const { return uint64_t{1} << mantissa_bits; }
  /// The first encoding past the finite numbers: infinity, or else the only NaN.
  uint64_t overflow() const { return sign() - (has_infinity ? one() : 1); }
  uint64_t nan() const { return overflow() | one() >> 1; }
  /// The smallest positive number is 2 to this power.
  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)) - mantissa_bits; }
};

FloatFormat narrow_format(DType type) {
  switch (type) {
    case f8e4m3fn: return {4, 3, false};
    case f8e5m2: return {5, 2};
    case f16: return {5, 10};
    default: return {8, 7};
  }
}

double decode(FloatFormat format, uint64_t bits) {
  using Limits = std::numeric_limits<double>;
  const double sign = bits & format.sign() ? -1 : 1;
  bits &= format.sign() - 1;
  if (bits >= format.overflow())
    return std::copysign(
        format.has_infinity && bits == format.overflow() ? Limits::infinity() : Limits::quiet_NaN(), sign);
  // Subnormals share the spacing of the first normal binade.
  const uint64_t binade = std::max<uint64_t>(bits / format.one(), 1) - 1;
  return sign * std::ldexp(static_cast<double>(bits - binade * format.one()),
                           format.least_exponent() + static_cast<int>(binade));
}

/// The encoding nearest to significand * 2^exponent, with ties to even.
uint64_t round_to(FloatFormat format, uint64_t significand, int exponent) {
  if (significand == 0) return 0;
  const int zeros = std::countl_zero(significand);
  significand <<= zeros;
  exponent -= zeros;
  // The neighbours of the number are multiples of 2^spacing.
  const int spacing = std::max(exponent + 63 - format.mantissa_bits, format.least_exponent());
  const int dropped = spacing - exponent;
  if (dropped > 64) return 0;
  uint64_t multiple = dropped == 64 ? 0 : significand >> dropped;
  const uint64_t fraction = significand << (64 - dropped), half = uint64_t{1} << 63;
  if (fraction > half || (fraction == half && multiple % 2 == 1)) ++multiple;
  // The leading bit of `multiple`, and any carry out of it, add to the exponent field.
  return std::min((spacing - format.least_exponent()) * format.one() + multiple, format.overflow());
}

uint64_t encode(FloatFormat format, double value) {
  const uint64_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isnan(value)) return sign | format.nan();
  if (std::isinf(value)) return sign | format.overflow();
  int exponent = 0;
  const double fraction = std::frexp(std::abs(value), &exponent);
  return sign | round_to(format, static_cast<uint64_t>(fraction * 0x1p53), exponent - 53);
}

uint64_t encode(FloatFormat format, std::integral auto value) {
  const auto bits = static_cast<uint64_t>(value);
  if constexpr (std::is_signed_v<decltype(value)>)
    if (value < 0) return format.sign() | round_to(format, -bits, 0);
  return round_to(format, bits, 0);
}

}  // namespace

Scalar Scalar::from_bits(DType type, uint64_t bits) {
  if (is_narrow_float(type)) return decode(narrow_format(type), bits);
  if (type == boolean) return static_cast<uint8_t>(bits) != 0;
  return with_native_type(type, [&](auto value) {
    std::memcpy(&value, &bits, sizeof value);
    return Scalar(value);
  });
}

uint64_t Scalar::bits(DType type) const {
  const auto encoding = [type](auto value) {
    if (is_narrow_float(type)) return encode(narrow_format(type), value);
    return with_native_type(type, [&]<class To>(To) {
      const To converted = convert<To>(value);
      uint64_t bits = 0;
      std::memcpy(&bits, &converted, sizeof converted);
      return bits;
    });
  };
  return std::visit(encoding, value_);
}

DType Scalar::kind() const {
  return std::visit([]<class T>(T) { return dtype_of<T>(); }, value_);
}

Scalar Scalar::to(DType type) const { return from_bits(type, bits(type)); }

std::string to_string(Scalar value) {
  return with_native_type(value.kind(), [&]<class T>(T) { return fmt::format("{}", value.as<T>()); });
}

}  // namespace weft
