#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "weft/data/random.h"

namespace weft::ml::trees {

/// The random choices of one tree.
class Draws : public data::Random {
 public:
  /// Each tree has a stream of its own, so the order in which threads grow them does not matter.
  Draws(uint64_t seed, uint64_t stream) : Random(Random(seed).fork(stream)) {}

  /// Moves one of the items from `position` on to that position: a step of Fisher and Yates's shuffle.
  int32_t pick(std::span<int32_t> items, int64_t position) {
    std::swap(items[position], items[position + below(std::ssize(items) - position)]);
    return items[position];
  }
  /// `count` different numbers below `total`.
  std::vector<int32_t> subset(int64_t total, int64_t count) {
    std::vector<int32_t> items(total);
    std::iota(items.begin(), items.end(), 0);
    for (int64_t i = 0; i < count; ++i) pick(items, i);
    items.resize(count);
    return items;
  }
};

}  // namespace weft::ml::trees
