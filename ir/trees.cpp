// The definition of a tree ensemble: every row goes down all trees at once, a level in each step.

#include "weft/ir/trees.h"

namespace weft::ir {
namespace {

/// `table[at]`, for a table with one element for each node.
Expr look_up(Expr table, Expr at) {
  return reshape(gather(reshape(table, size_of(table)), reshape(at, size_of(at)), 0), at.shape());
}

/// The leaf that each row reaches in each tree, repeated for each of its votes: [rows * trees, width].
Expr leaves(const TreeEnsemble& ensemble, Builder& b) {
  const Shape shape{ensemble.rows, ensemble.groups * ensemble.group_size};
  const Expr roots =
      broadcast(reshape(cast(slice(b(ensemble.trees), 2, TreeEnsemble::root, 1), i64), shape[1]), shape);
  const Expr columns = cast(slice(b(ensemble.nodes), 1, TreeEnsemble::column, 1), i64),
             children = cast(slice(b(ensemble.nodes), 1, TreeEnsemble::first_child, 1), i64);
  auto descent =
      b.add<ScanOp>(roots.getType(), roots, {b.integer("carries", 1), b.integer("length", ensemble.depth)});
  b.fill(descent.getBody(), roots.getType(), [&](mlir::ValueRange state) {
    const Expr at = b(state[0]), feature = gather(b(ensemble.features), look_up(columns, at), 1);
    const Expr is_greater = less(look_up(b(ensemble.thresholds), at), feature);
    const Expr first = look_up(children, at);
    return Values{first + cast(is_greater, i64)};
  });
  const int64_t count = element_count(shape);
  return broadcast(reshape(b(descent.getResult(0)), {count, 1}), {count, ensemble.width});
}

}  // namespace

TreeEnsemble::TreeEnsemble(TreeEnsembleOp op)
    : features(op.getFeatures()),
      trees(op.getTrees()),
      nodes(op.getNodes()),
      thresholds(op.getThresholds()),
      votes(op.getVotes()),
      branches(op.getBranches()),
      rows(shape_of(features)[0]),
      columns(shape_of(features)[1]),
      groups(shape_of(trees)[0]),
      group_size(shape_of(trees)[1]),
      node_count(shape_of(votes)[0]),
      width(shape_of(votes)[1]),
      depth(op.getDepth()) {}

Expr TreeEnsemble::define(Builder& builder) const {
  const Expr each =
      reshape(gather(builder(votes), leaves(*this, builder), 0), {rows, groups, group_size, width});
  return cast(reshape(reduce(Reduction::sum, cast(each, f64), 2), {rows, groups, width}), dtype_of(votes));
}

Expr TreeEnsemble::define_gradient(Expr cotangent) const {
  Builder& b = cotangent.builder();
  const Expr reached = leaves(*this, b);
  const Expr each =
      broadcast(reshape(cotangent, {rows, groups, 1, width}), {rows, groups, group_size, width});
  return scatter(b.zeros_like(votes), reached, reshape(each, reached.shape()), 0, /*add=*/true);
}

}  // namespace weft::ir
