#pragma once

// The inner loop of every matmul, convolution and attention.

#include "cpu/dot.h"
#include "emit/control.h"

namespace weft::codegen::cpu {

/// The factors of one step of the depth.
struct Factors {
  /// A vector for each column of the tile.
  Numbers right;
  /// The scalar of a row. It is asked for just before it is used, so that one register serves all rows.
  std::function<Number(int row)> left;
};

/// Adds one step's products to a tile of sums, row after row of vectors, that fits in registers.
inline Numbers add_products(Numbers sums, const Factors& factors, const Dot& dot) {
  const auto& [right, left] = factors;
  for (size_t first = 0; first < sums.size(); first += right.size()) {
    const Number repeated = left(first / right.size()).splat(right[0].lanes());
    for (auto [j, vector] : llvm::enumerate(right))
      sums[first + j] = dot.add(repeated, vector, sums[first + j]);
  }
  return sums;
}

/// The same for two steps of `vpmaddubsw` that are joined, as saturation.h describes.
inline Numbers add_joined_products(Numbers sums, const Factors& first, const Factors& second) {
  const size_t vectors = first.right.size();
  const auto pairs = [&](const Factors& step, size_t row) {
    const Number repeated = step.left(row).splat(sums[0].lanes());
    return llvm::map_to_vector(step.right,
                               [&](Number vector) { return Dot::pair_products(repeated, vector); });
  };
  for (size_t row = 0; row < sums.size() / vectors; ++row) {
    const auto earlier = pairs(first, row);
    for (auto [j, later] : llvm::enumerate(pairs(second, row)))
      sums[row * vectors + j] = Dot::add_pairs(earlier[j] + later, sums[row * vectors + j]);
  }
  return sums;
}

/// Adds those of the steps in `[begin, end)`.
inline Numbers micro_kernel(const Numbers& sums, const Term& begin, const Term& end,
                            llvm::function_ref<Factors(Number step)> factors) {
  return fold_range(begin, end, sums, [&](Number step, const Numbers& state) {
    return add_products(state, factors(step), {});
  });
}

}  // namespace weft::codegen::cpu
