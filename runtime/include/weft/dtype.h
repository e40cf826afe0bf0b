#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements, each stored at its own width. A `boolean` is one byte, 0 or 1.
/// Artifacts store these numbers, so new types go at the end.
enum class DType : uint8_t {
  boolean,
  u8,
  u16,
  u32,
  u64,
  i8,
  i16,
  i32,
  i64,
  f8e4m3fn,
  f8e5m2,
  f16,
  bf16,
  f32,
  f64
};
using enum DType;

/// Every element type.
inline constexpr DType all_dtypes[] = {boolean, u8,       u16,    u32, u64,  i8,  i16, i32,
                                       i64,     f8e4m3fn, f8e5m2, f16, bf16, f32, f64};

/// Whether the type is one of u8 to u64. `boolean` is not.
constexpr bool is_unsigned(DType type) { return type >= u8 && type <= u64; }
/// Whether the type is one of i8 to i64. Floats are not.
constexpr bool is_signed(DType type) { return type >= i8 && type <= i64; }
/// Whether the type is signed or unsigned. `boolean` is neither.
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
/// Whether the type is a float of any width, FP8 included.
constexpr bool is_float(DType type) { return type >= f8e4m3fn && type <= f64; }
/// Whether the type is a float that is stored in fewer than 32 bits and computed in f32.
constexpr bool is_narrow_float(DType type) { return type >= f8e4m3fn && type <= bf16; }

/// The bytes that one element takes.
size_t size_of(DType type);
/// The name in messages, such as "f32" or "bool".
std::string_view name_of(DType type);
/// The type that `name_of` gives this name, if any.
std::optional<DType> parse_dtype(std::string_view name);

/// A C++ type that has a `DType`.
template <class T>
concept Element =
    std::integral<T> || std::same_as<std::remove_cv_t<T>, float> || std::same_as<std::remove_cv_t<T>, double>;

/// The `DType` of a C++ type.
template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>)
    return boolean;
  else if constexpr (std::floating_point<T>)
    return sizeof(T) == 4 ? f32 : f64;
  else if constexpr (std::is_signed_v<T>)
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  else
    return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
}

}  // namespace weft
