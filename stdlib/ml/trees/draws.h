#pragma once

#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <vector>

namespace weft::ml::trees {

/// Random numbers that are the same with every standard library, which those of its distributions are not.
class Draws {
 public:
  /// Each tree has a stream of its own, so the order in which threads grow them does not matter.
  Draws(uint64_t seed, uint64_t stream) : engine_(std::mt19937_64(seed)() + stream * 0x9E3779B97F4A7C15) {}

  /// In [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  int64_t below(int64_t count) { return static_cast<int64_t>(uniform() * static_cast<double>(count)); }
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

 private:
  std::mt19937_64 engine_;
};

}  // namespace weft::ml::trees
