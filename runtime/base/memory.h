#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace weft {

inline constexpr size_t cache_line = 64;

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Uninitialised memory that starts on a cache line, on huge pages if it is large. It is never null, even for
/// no bytes. Throws an `Error` if the system refuses.
std::shared_ptr<std::byte> allocate(size_t bytes);
/// The same, filled with zeros. A very large block takes no memory until it is written to.
std::shared_ptr<std::byte> allocate_zeros(size_t bytes);

bool is_all_zero(std::span<const std::byte> bytes);

}  // namespace weft
