#pragma once

// Each feature is sorted once, and its values replaced by their ranks. Trees then grow on small integers,
// with a bin for every distinct value, so they find the same splits as on the values themselves.

#include <algorithm>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "weft/tensor.h"

namespace weft::ml::trees {

/// The threads of an estimator. By default there is only the caller.
struct Team {
  using Task = std::function<void(int64_t index, int thread)>;

  /// The rows of a task of `run_blocks`.
  static constexpr int64_t block = 4096;
  static int64_t blocks_of(int64_t rows) { return (rows + block - 1) / block; }

  /// Calls `task(begin, end, thread)` for each block of the rows.
  void run_blocks(int64_t rows, const auto& task) const {
    run(blocks_of(rows),
        [&](int64_t i, int thread) { task(i * block, std::min(rows, (i + 1) * block), thread); });
  }

  int threads = 1;
  std::function<void(int64_t count, const Task& task)> run = [](int64_t count, const Task& task) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
  };
};

struct Feature {
  /// The code of NaN, which is above all others.
  uint32_t missing() const { return levels.size(); }
  /// Writes the code of each of `rows`.
  void gather(std::span<const int32_t> rows, uint32_t* out) const;

  /// The distinct values but NaN, in ascending order.
  std::vector<float> levels;
  /// For each row, the position of its value in `levels`.
  std::variant<std::vector<uint8_t>, std::vector<uint16_t>, std::vector<uint32_t>> codes;
};

/// A matrix as f32. Throws if an element is too large for that, or if it has too many rows for a tree.
Tensor as_features(const Tensor& x);

/// The columns of a matrix from `as_features`.
std::vector<Feature> rank_features(const Tensor& x, const Team& team = {});

}  // namespace weft::ml::trees
