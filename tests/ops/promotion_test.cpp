// The promotion table of docs/tensor-language.md.

#include <doctest/doctest.h>

#include <sstream>

#include "weft/weft.h"

using namespace weft;

TEST_CASE("two tensors promote by the table") {
  // Rows and columns are in the order of `all_dtypes`; "-" is an error.
  std::istringstream table(R"(
    bool u8 u16 u32 u64 i8 i16 i32 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    u8 u8 u16 u32 u64 i16 i16 i32 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    u16 u16 u16 u32 u64 i32 i32 i32 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    u32 u32 u32 u32 u64 i64 i64 i64 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    u64 u64 u64 u64 u64 - - - - f8e4m3fn f8e5m2 f16 bf16 f32 f64
    i8 i16 i32 i64 - i8 i16 i32 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    i16 i16 i32 i64 - i16 i16 i32 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    i32 i32 i32 i64 - i32 i32 i32 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    i64 i64 i64 i64 - i64 i64 i64 i64 f8e4m3fn f8e5m2 f16 bf16 f32 f64
    f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f8e4m3fn f16 f16 bf16 f32 f64
    f8e5m2 f8e5m2 f8e5m2 f8e5m2 f8e5m2 f8e5m2 f8e5m2 f8e5m2 f8e5m2 f16 f8e5m2 f16 bf16 f32 f64
    f16 f16 f16 f16 f16 f16 f16 f16 f16 f16 f16 f16 f32 f32 f64
    bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 f32 bf16 f32 f64
    f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f32 f64
    f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64)");
  const Graph graph;
  for (const DType a : all_dtypes) {
    for (const DType b : all_dtypes) {
      INFO(name_of(a), " with ", name_of(b));
      std::string expected;
      REQUIRE(static_cast<bool>(table >> expected));
      if (expected == "-")
        CHECK_THROWS_AS(zeros({2}, a) + zeros({}, b), Error);
      else
        CHECK(name_of((zeros({2}, a) + zeros({}, b)).dtype()) == expected);
    }
  }
}

TEST_CASE("a C++ number changes a tensor's type only if it is of a higher kind") {
  const Graph graph;
  for (const DType type : all_dtypes) {
    INFO(name_of(type));
    const Value x = zeros({2}, type);
    CHECK((x * true).dtype() == type);
    CHECK((x * int64_t{2}).dtype() == (type == boolean ? i64 : type));
    CHECK((2.5 * x).dtype() == (is_float(type) ? type : f32));
  }
}
