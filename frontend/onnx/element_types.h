#pragma once

// ONNX's numbers for element types. Debian's protobuf classes predate many of them.

#include <array>
#include <string>

#include "weft/dtype.h"

namespace weft::onnx {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
  /// Of an integer that is narrower than its `dtype`, to which a reader widens it.
  int packed_bits = 0;
};

inline constexpr std::array<ElementType, 29> element_types{{
    {"undefined"},      {"float", f32},         {"uint8", u8},
    {"int8", i8},       {"uint16", u16},        {"int16", i16},
    {"int32", i32},     {"int64", i64},         {"string"},
    {"bool", boolean},  {"float16", f16},       {"double", f64},
    {"uint32", u32},    {"uint64", u64},        {"complex64"},
    {"complex128"},     {"bfloat16", bf16},     {"float8e4m3fn", f8e4m3fn},
    {"float8e4m3fnuz"}, {"float8e5m2", f8e5m2}, {"float8e5m2fnuz"},
    {"uint4", u8, 4},   {"int4", i8, 4},        {"float4e2m1"},
    {"float8e8m0"},     {"uint2", u8, 2},       {"int2", i8, 2},
    {"float6e2m3"},     {"float6e3m2"},
}};

inline constexpr int32_t string_type = 8;

inline ElementType element_type(int64_t number) {
  return number >= 0 && number < std::ssize(element_types) ? element_types[number] : ElementType{"unknown"};
}

inline int32_t number_of(DType dtype) {
  int32_t number = 0;
  while (element_types[number].dtype != dtype) ++number;
  return number;
}

}  // namespace weft::onnx
