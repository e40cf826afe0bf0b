#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace weft::data {

/// Random numbers on the host, by SplitMix64. Unlike the standard library's distributions, a seed gives the
/// same ones with every compiler.
class Random {
 public:
  /// The stream of a seed. A copy goes on with the same numbers, on its own.
  explicit Random(uint64_t seed = 0) : state_(mix(seed)) {}

  /// An independent stream, which depends only on the state of this one and on `key`.
  Random fork(uint64_t key) const { return Random(state_ ^ mix(key + increment)); }
  /// This stream after so many calls of `bits`. `uniform` and `below` make one, and `normal` two.
  Random skip(uint64_t calls) const {
    Random later = *this;
    later.state_ += calls * increment;
    return later;
  }

  /// The next 64 uniform bits.
  uint64_t bits() { return mix(state_ += increment); }
  /// In `[low, high)`.
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
  }
  /// Standard normal.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  /// In `[0, count)`, for a positive count. The remainder's bias, `count / 2^64`, is too small to observe.
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }
  /// Puts the items in any order.
  void shuffle(std::vector<int64_t>& items) {
    for (int64_t count = std::ssize(items); count > 1; --count)
      std::swap(items[count - 1], items[below(count)]);
  }
  /// 0, 1, ..., `count` - 1 in any order.
  std::vector<int64_t> permutation(int64_t count) {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), int64_t{0});
    shuffle(order);
    return order;
  }

 private:
  static constexpr uint64_t increment = 0x9e3779b97f4a7c15;
  static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  uint64_t state_;
};

}  // namespace weft::data
