#pragma once

#include "weft/ir/builder.h"

namespace weft::ir {

/// The operands and the sizes of a `weft.tree_ensemble`; ops.td says what they mean. Kernels stop when
/// they reach a leaf, so `depth` must be enough for every tree.
struct TreeEnsemble {
  explicit TreeEnsemble(TreeEnsembleOp op);

  /// The positions along the last axis of `trees`, and of `nodes`.
  enum TreeField : uint8_t { root, first_branch, end_of_branches, tree_fields };
  enum NodeField : uint8_t { column, first_child, node_fields };

  /// The result, in plain ops.
  Expr define(Builder& builder) const;
  /// The cotangent of the votes, from that of the result.
  Expr define_gradient(Expr cotangent) const;

  mlir::Value features, trees, nodes, thresholds, votes, branches;
  int64_t rows, columns, groups, group_size, node_count, width, depth;
};

}  // namespace weft::ir
