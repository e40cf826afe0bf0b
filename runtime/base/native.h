#pragma once

// The element types that C++ has too, which is all but the narrow floats.

#include <cmath>
#include <limits>

#include "weft/dtype.h"
#include "weft/runtime/fail.h"

namespace weft {

/// Calls `function` with a zero of the C++ type of `type`.
template <class Function>
auto with_native_type(DType type, Function function) {
  switch (type) {
    case boolean: return function(bool{});
    case u8: return function(uint8_t{});
    case u16: return function(uint16_t{});
    case u32: return function(uint32_t{});
    case u64: return function(uint64_t{});
    case i8: return function(int8_t{});
    case i16: return function(int16_t{});
    case i32: return function(int32_t{});
    case i64: return function(int64_t{});
    case f32: return function(float{});
    case f64: return function(double{});
    default: fail("{} has no C++ type", name_of(type));
  }
}

/// `Scalar::to` between C++ types. It is the language's cast, which rounds once, wherever that is defined.
template <Element To, Element From>
To convert(From value) {
  if constexpr (std::floating_point<From> && is_integer(dtype_of<To>())) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

}  // namespace weft
