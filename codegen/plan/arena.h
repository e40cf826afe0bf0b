#pragma once

#include <cstdint>
#include <span>

namespace weft::codegen {

/// Memory that is in use from one step to another, both included.
struct Allocation {
  uint64_t bytes = 0;
  int first = 0, last = 0;
  uint64_t offset = 0;
};

/// Sets the offsets, at cache lines, so that no two that are in use at once overlap. Returns the bytes in
/// all.
uint64_t lay_out_arena(std::span<Allocation> allocations);

/// The most bytes that are in use at once, which no layout can do with less than.
uint64_t most_in_use(std::span<const Allocation> allocations);

}  // namespace weft::codegen
