#pragma once

// Prediction with decision trees, whoever trained them.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "weft/value.h"

namespace weft {

/// Decision trees, as data. Nodes may be in any order, and may be shared.
///
///     const Forest stump{.nodes = {{Forest::at_most, /*feature=*/0, /*threshold=*/2.5, 1, 2}, {}, {}},
///                        .roots = {0},
///                        .votes = {{.node = 1, .weight = -1}, {.node = 2, .weight = 1}}};
struct Forest {
  /// How a node compares a row's feature with its threshold.
  enum Test : uint8_t { leaf, at_most, less, at_least, greater, equal, unequal, member };

  /// A test with two children, or by default a leaf.
  struct Node {
    Test test = leaf;                   ///< with the feature on the left: `at_most` is `feature <= threshold`
    int64_t feature = 0;                ///< a column of the input
    double threshold = 0;               ///< not NaN; `member` uses `members` instead
    int64_t if_true = 0, if_false = 0;  ///< positions in `nodes`
    /// The test's result for NaN.
    bool missing_is_true = false;
  };
  /// A leaf may have any number of votes.
  struct Vote {
    int64_t node = 0, output = 0;  ///< the leaf's position in `nodes`, and a column of the result
    double weight = 0;             ///< what a row that reaches the leaf gets for that output
  };

  std::vector<Node> nodes;     ///< of all trees, without a cycle
  std::vector<int64_t> roots;  ///< a position in `nodes` for each tree; at least one
  std::vector<Vote> votes;     ///< of all leaves
  int64_t outputs = 1;         ///< the number of columns in the result
  /// By node, the values for which the test `member` is true.
  std::map<int64_t, std::vector<double>> members;
};

/// How the votes for one output are combined. Without any, the result is 0.
enum class Aggregate : uint8_t {
  sum,
  mean,  ///< the sum over the number of trees
  min,
  max,
  none,  ///< each tree's own sum: the result is [rows, trees, outputs]
};

/// How `tree_ensemble` makes its result from the votes.
struct TreeEnsembleOptions {
  Aggregate aggregate = Aggregate::sum;  ///< over the leaves that a row reaches
  /// Of the votes and the result: f32 or f64. By default it is the type that `x` is computed in.
  std::optional<DType> dtype;
};

/// Takes each row of `x`, floats of [rows, features], down every tree, and combines the votes of the leaves
/// that it reaches into [rows, outputs]. A feature is compared with its threshold exactly, whatever its type,
/// and sums are in f64. The gradient is zero.
Value tree_ensemble(const Operand& x, const Forest& forest, const TreeEnsembleOptions& options = {});

}  // namespace weft
