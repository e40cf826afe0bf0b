#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "trees/draws.h"

namespace weft::ml::trees {

/// The rows' weights, dealt to two sides. A row has the weight 0 on the side that it is not on.
struct Sides {
  std::vector<double> kept, left_out;
};

/// Leaves out `count(size)` random rows of each stratum. Only rows with a weight count.
Sides leave_out(const std::vector<double>& weights, std::span<const int64_t> strata, Draws& draws,
                const auto& count) {
  std::map<int64_t, std::vector<int32_t>> members;
  for (size_t row = 0; row < weights.size(); ++row)
    if (weights[row] > 0) members[strata.empty() ? 0 : strata[row]].push_back(row);
  Sides sides{weights, std::vector<double>(weights.size())};
  for (auto& [stratum, rows] : members) {
    const int64_t size = std::ssize(rows), out = std::min<int64_t>(count(size), size - 1);
    for (int64_t i = 0; i < out; ++i) {
      const int32_t row = draws.pick(rows, i);
      std::swap(sides.kept[row], sides.left_out[row]);
    }
  }
  return sides;
}

/// Holds out this share of each class, or of all rows if there are no `labels`.
inline Sides hold_out(const std::vector<double>& weights, std::span<const int64_t> labels, double share,
                      Draws& draws) {
  return leave_out(weights, labels, draws, [&](int64_t size) { return std::ceil(share * size); });
}

}  // namespace weft::ml::trees
