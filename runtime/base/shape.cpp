#include "weft/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/runtime/fail.h"

namespace weft {

int64_t element_count(std::span<const int64_t> shape) {
  if (shape.size() > max_rank) fail("a shape has at most {} axes, found {}", max_rank, shape.size());
  int64_t product = 1;
  bool empty = false;
  for (int64_t extent : shape) {
    if (extent < 0) fail("the shape {} has a negative extent", to_string(shape));
    if (__builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product) || product > max_elements)
      fail("the shape {} is too large: the limit is {} elements", to_string(shape), max_elements);
    empty |= extent == 0;
  }
  return empty ? 0 : product;
}

std::string to_string(std::span<const int64_t> shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + to_string(type.shape);
}

}  // namespace weft
