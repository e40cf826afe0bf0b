#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

namespace weft::ml::trees {

constexpr uint32_t sign_bit = 1U << 31, missing_key = UINT32_MAX;

/// Integers in the order of the floats. The two zeros are one, and 0 is no float's key.
inline uint32_t order_key(float x) {
  const auto bits = std::bit_cast<uint32_t>(x + 0.0F);
  return std::isnan(x) ? missing_key : bits ^ (sign_bit | -(bits >> 31));
}

inline float value_of(uint32_t key) { return std::bit_cast<float>(key >= sign_bit ? key ^ sign_bit : ~key); }

/// A key in the upper half, and a position in the lower.
using Keyed = uint64_t;
inline Keyed keyed(uint32_t key, uint32_t position) { return Keyed{key} << 32 | position; }
inline uint32_t key_of(Keyed item) { return item >> 32; }
inline uint32_t position_of(Keyed item) { return static_cast<uint32_t>(item); }

/// Sorts by keys that are at most `largest`, stably. The result is in `items` or in `spare`, which is as
/// long.
inline std::span<const Keyed> sort_by_key(std::span<Keyed> items, std::span<Keyed> spare, uint32_t largest) {
  constexpr size_t few = 16;
  if (items.size() <= few) {
    // Counting the smaller items takes no branch, and a sort by comparisons mispredicts one for each item.
    for (const Keyed item : items) {
      size_t rank = 0;
      for (const Keyed other : items) rank += other < item ? 1 : 0;
      spare[rank] = item;
    }
    return spare;
  }
  // A radix sort, with about as many buckets as items while their counts stay in the level 1 cache.
  constexpr int most_bits = 11;
  const int bits = std::bit_width(largest | 1),
            widest = std::min<int>(std::bit_width(items.size()) + 1, most_bits);
  const int passes = (bits + widest - 1) / widest, digit = (bits + passes - 1) / passes;
  const uint32_t mask = (1U << digit) - 1;
  std::array<uint32_t, 1 << most_bits> starts;
  for (int shift = 32; shift < 32 + bits; shift += digit) {
    std::fill_n(starts.begin(), mask + 1, 0);
    for (const Keyed item : items) ++starts[item >> shift & mask];
    for (uint32_t bucket = 0, total = 0; bucket <= mask; ++bucket)
      total += std::exchange(starts[bucket], total);
    for (const Keyed item : items) spare[starts[item >> shift & mask]++] = item;
    std::swap(items, spare);
  }
  return items;
}

}  // namespace weft::ml::trees
