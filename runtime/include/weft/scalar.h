#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "weft/dtype.h"

namespace weft {

/// One number of any element type, held without loss.
class Scalar {
 public:
  Scalar() = default;
  /// Widens a C++ number to its `kind`.
  template <Element T>
  Scalar(T value) {
    if constexpr (dtype_of<T>() == boolean)
      value_ = value;
    else if constexpr (is_float(dtype_of<T>()))
      value_ = static_cast<double>(value);
    else if constexpr (is_signed(dtype_of<T>()))
      value_ = static_cast<int64_t>(value);
    else
      value_ = static_cast<uint64_t>(value);
  }

  /// The element that the low `size_of(type)` bytes of `bits` encode.
  static Scalar from_bits(DType type, uint64_t bits);
  /// The encoding of `to(type)`, zero-extended.
  uint64_t bits(DType type) const;

  /// The widest type of this number's kind: `boolean`, `i64`, `u64` or `f64`.
  DType kind() const;

  /// The number as a cast to `type` leaves it. Floats round once, to nearest even, and overflow to infinity
  /// (to NaN in f8e4m3fn, which has none). A float becomes an integer by truncating and saturating, with NaN
  /// as 0. Integers wrap. Anything but zero is true.
  Scalar to(DType type) const;

  /// The number as a C++ type, converted as by `to`.
  template <Element T>
  T as() const {
    return std::visit([](auto value) { return static_cast<T>(value); }, to(dtype_of<T>()).value_);
  }

 private:
  std::variant<int64_t, uint64_t, double, bool> value_;
};

/// The shortest text that reads back as the same number, in any locale.
std::string to_string(Scalar value);

}  // namespace weft
