#pragma once

// Helpers for the readers of tensor files.

#include <algorithm>
#include <cstddef>

#include "weft/tensor.h"

namespace weft {

/// Reverses the bytes of each element, in place.
inline void swap_byte_order(const Tensor& tensor) {
  const size_t width = size_of(tensor.dtype());
  if (width == 1) return;
  for (std::byte *element = tensor.raw(), *end = element + tensor.bytes(); element != end; element += width)
    std::reverse(element, element + width);
}

/// Makes each element of a boolean tensor 0 or 1, in place. Other tensors stay as they are.
inline void normalize_booleans(const Tensor& tensor) {
  if (tensor.dtype() != boolean) return;
  for (std::byte& element : tensor.raw_span()) element = static_cast<std::byte>(element != std::byte{0});
}

}  // namespace weft
