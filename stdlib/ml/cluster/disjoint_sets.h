#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace weft::ml {

/// Union-find, in which a set goes by its least member.
class DisjointSets {
 public:
  explicit DisjointSets(int64_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int64_t find(int64_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  /// Returns the name of the union.
  int64_t join(int64_t a, int64_t b) {
    a = find(a);
    b = find(b);
    return parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<int64_t> parents_;
};

}  // namespace weft::ml
