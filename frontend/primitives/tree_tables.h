#pragma once

#include "weft/scope.h"
#include "weft/trees.h"

namespace weft::detail {

/// A `Forest` as the operands of `weft.tree_ensemble`, which knows only the test `column > threshold`.
struct TreeTables {
  /// Column `i` is the feature `sources[i]` times `factors[i]`, or `fills[i]` where that feature is NaN.
  Tensor sources, factors, fills;
  Tensor trees, nodes, thresholds, votes, branches;
  int64_t depth = 0;
};

/// For rows of `features`, and votes of `dtype`. The op's groups and width are the outputs together, unless
/// the aggregate is no sum: then each tree is a group. Fails in `scope` if the forest is malformed.
TreeTables tables_of(const Forest& forest, const TensorType& features, DType dtype, Aggregate aggregate,
                     const Scope& scope);

/// The vote of a leaf that has none.
double absent_vote(Aggregate aggregate);

}  // namespace weft::detail
