#pragma once

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

namespace weft::ml {

/// Random numbers on the host. The standard fixes the engine but not its distributions, so those are here,
/// and a seed means the same with every compiler.
class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  /// In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log1p(-uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  void shuffle(std::vector<int64_t>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[bits() % i]);
  }
  std::vector<int64_t> permutation(int64_t count) {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    shuffle(order);
    return order;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace weft::ml
