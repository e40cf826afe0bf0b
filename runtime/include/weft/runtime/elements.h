#pragma once

// Helpers for the readers of tensor files.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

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

/// The position of the first element of `source` that `converted`, which is `source.to(...)`, does not hold.
/// A float may round but not overflow, and an integer or a bool must be exact.
inline std::optional<int64_t> first_misfit(const Tensor& source, const Tensor& converted) {
  if (source.dtype() == converted.dtype()) return std::nullopt;
  const bool may_round = is_float(converted.dtype());
  // A float of 2^63 or 2^64 would saturate to an integer that rounds back to it.
  const double bound = !is_float(source.dtype()) ? HUGE_VAL : converted.dtype() == u64 ? 0x1p64 : 0x1p63;
  constexpr int64_t block = 1 << 12;
  const int64_t count = source.size();
  const Tensor before = source.reshape({count}), after = converted.reshape({count});
  for (int64_t first = 0; first < count; first += block) {
    const int64_t end = std::min(first + block, count);
    const Tensor exact_block = before.rows(first, end).to(f64), kept_block = after.rows(first, end).to(f64);
    const double *exact = exact_block.data<double>(), *kept = kept_block.data<double>();
    for (int64_t i = 0; i < end - first; ++i)
      if (may_round ? !std::isfinite(kept[i]) && std::isfinite(exact[i])
                    : kept[i] != exact[i] || exact[i] >= bound)
        return first + i;
  }
  return std::nullopt;
}

}  // namespace weft
