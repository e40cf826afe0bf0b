#include <bit>
#include <cmath>
#include <limits>

#include "runtime/expect.h"

using namespace weft;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

constexpr struct Format {
  DType type;
  int mantissa_bits, bias;
  uint64_t largest;
  double largest_value;
} formats[] = {{f8e4m3fn, 3, 7, 0x7e, 448},
               {f8e5m2, 2, 15, 0x7b, 57344},
               {f16, 10, 15, 0x7bff, 65504},
               {bf16, 7, 127, 0x7f7f, 0x1.fep127}};

/// The textbook value of a positive encoding, as if the exponents went on for ever.
double value_of(const Format& format, uint64_t bits) {
  const int exponent = static_cast<int>(bits >> format.mantissa_bits);
  const double fraction = std::ldexp(bits % (1U << format.mantissa_bits), -format.mantissa_bits);
  return exponent == 0 ? std::ldexp(fraction, 1 - format.bias)
                       : std::ldexp(1 + fraction, exponent - format.bias);
}

}  // namespace

TEST_CASE("every narrow float decodes exactly and takes the numbers nearest to it") {
  for (const Format& format : formats) {
    const DType type = format.type;
    CAPTURE(std::string(name_of(type)));
    CHECK(value_of(format, format.largest) == format.largest_value);
    const uint64_t sign_bit = uint64_t{1} << (8 * size_of(type) - 1);
    for (uint64_t sign : {uint64_t{0}, sign_bit}) {
      const double unit = sign ? -1 : 1;
      const auto encodes = [&](double value, uint64_t bits) {
        return Scalar(unit * value).bits(type) == (sign | bits);
      };
      for (uint64_t bits = 0; bits <= format.largest; ++bits) {
        const double value = value_of(format, bits), tie = (value + value_of(format, bits + 1)) / 2;
        const bool right =
            Scalar::from_bits(type, sign | bits).bits(f64) == std::bit_cast<uint64_t>(unit * value) &&
            encodes(value, bits) && encodes(std::nextafter(tie, 0), bits) && encodes(tie, bits + bits % 2) &&
            encodes(std::nextafter(tie, infinity), bits + 1);
        REQUIRE_MESSAGE(right, (sign | bits));
      }
      for (uint64_t bits = format.largest + 1; bits < sign_bit; ++bits) {
        const auto value = Scalar::from_bits(type, sign | bits).as<double>();
        const bool infinite = bits == format.largest + 1 && type != f8e4m3fn;
        REQUIRE_MESSAGE((infinite ? value == unit * infinity : std::isnan(value)), (sign | bits));
      }
      CHECK(encodes(5e-324, 0));
      CHECK(encodes(1e308, format.largest + 1));
      CHECK(encodes(infinity, format.largest + 1));
    }
    CHECK(std::isnan(Scalar(not_a_number).to(type).as<double>()));
  }
}

TEST_CASE("casts round once, saturate floats and wrap integers") {
  constexpr int64_t big = int64_t{1} << 60;
  const struct {
    Scalar from;
    DType type;
    Scalar expected;
  } cases[] = {
      // Through f64, these would land on a tie and go down.
      {big + (big >> 24) + 1, f32, 0x1.000002p60},
      {-big - (big >> 8) - 1, bf16, -0x1.02p60},
      {UINT64_MAX, bf16, 0x1p64},
      {UINT64_MAX, f32, 0x1p64},
      {INT64_MIN, bf16, -0x1p63},
      {2049, f16, 2048.0},
      {65520, f16, infinity},
      {1e300, f32, infinity},
      {true, f8e5m2, 1.0},
      {-2.9, i32, -2},
      {-0.9, u8, 0U},
      {300.0, u8, 255U},
      {-1e30, i16, -32768},
      {0x1p63, i64, INT64_MAX},
      {0x1p63, u64, uint64_t{1} << 63},
      {infinity, u64, UINT64_MAX},
      {not_a_number, i32, 0},
      {300, u8, 44U},
      {200, i8, -56},
      {-1, u32, UINT32_MAX},
      {UINT64_MAX, i64, -1},
      {256, boolean, true},
      {not_a_number, boolean, true},
      {-0.0, boolean, false},
  };
  for (const auto& test : cases) {
    INFO(to_string(test.from), " to ", std::string(name_of(test.type)));
    CHECK(to_string(test.from.to(test.type)) == to_string(test.expected));
    CHECK(test.from.to(test.type).kind() == test.expected.kind());
  }
}

TEST_CASE("bits and text of a scalar") {
  CHECK(Scalar(-1).bits(i16) == 0xffff);
  CHECK(Scalar::from_bits(i8, 0x1280).as<int>() == -128);
  CHECK(to_string(Scalar(0.1)) == "0.1");
  CHECK(to_string(Scalar(UINT64_MAX)) == "18446744073709551615");
  CHECK(to_string(Scalar(true)) == "true");
  for (DType type : all_dtypes) CHECK(parse_dtype(name_of(type)) == type);
  CHECK(!parse_dtype("float"));
}
