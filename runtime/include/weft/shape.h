#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "weft/dtype.h"

namespace weft {

/// The extent of each axis, outermost first. A scalar has the shape `{}`.
using Shape = std::vector<int64_t>;

/// No tensor has more axes than this.
inline constexpr size_t max_rank = 32;
/// No tensor has more elements than this (counting an empty axis as one), so no offset overflows.
inline constexpr int64_t max_elements = int64_t{1} << 48;

/// The product of the extents. Throws if one is negative or the shape is past the limits above.
int64_t element_count(std::span<const int64_t> shape);

/// What the compiler knows of a tensor.
struct TensorType {
  DType dtype = f32;  ///< of the elements
  Shape shape;        ///< by default a scalar's

  /// The number of elements. Throws as `element_count` does.
  int64_t size() const { return element_count(shape); }
  /// The memory that they take.
  size_t bytes() const { return static_cast<size_t>(size()) * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

/// A shape as "[128,784]".
std::string to_string(std::span<const int64_t> shape);
/// A type as "f32[128,784]".
std::string to_string(const TensorType& type);

}  // namespace weft
