#pragma once

// What may stand in the brackets of a `Tensor` or a `Value`. It means what it does in PyTorch.

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <variant>

namespace weft {

/// Python's `start:stop:step`. Negative positions count from the end, and a range is cut to fit its axis.
/// `Slice{}` is the whole axis.
struct Slice {
  std::optional<int64_t> start, stop;  ///< a missing one goes as far as it can
  int64_t step = 1;                    ///< a negative one goes backwards
};

/// The type of `ellipsis`.
struct Ellipsis {};
/// Python's `...`: all the axes that the other subscripts leave.
inline constexpr Ellipsis ellipsis;

/// The type of `new_axis`.
struct NewAxis {};
/// Python's `None`: inserts an axis of extent 1.
inline constexpr NewAxis new_axis;

/// A position, which removes its axis, or a `Slice`, `ellipsis` or `new_axis`.
class Subscript {
 public:
  /// Implicit from each of those, so that a caller never names this class.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Subscript(T position)
      : kind_(std::in_range<int64_t>(position) ? static_cast<int64_t>(position)
                                               : std::numeric_limits<int64_t>::max()) {}
  Subscript(Slice slice) : kind_(slice) {}
  Subscript(Ellipsis dots) : kind_(dots) {}
  Subscript(NewAxis axis) : kind_(axis) {}

  /// The subscript if it is a `T`, and else null. A position is an `int64_t`.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&kind_);
  }

 private:
  std::variant<int64_t, Slice, Ellipsis, NewAxis> kind_;
};

}  // namespace weft
