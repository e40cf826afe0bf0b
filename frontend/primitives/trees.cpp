#include "weft/trees.h"

#include "call.h"
#include "primitives/tree_tables.h"
#include "weft/ops.h"

namespace weft {
namespace {

using detail::Call;
using detail::TreeTables;
using ir::Expr;

/// The op's features. The sources are known to be in range, so there is nothing to check.
Expr columns_of(const Call& call, Expr x, const TreeTables& tables) {
  const Shape shape{x.shape()[0], tables.sources.size()};
  const auto for_each_row = [&](const Tensor& table) { return broadcast(call(table), shape); };
  const Expr picked = gather(x, for_each_row(tables.sources), 1);
  const Expr scaled = picked * for_each_row(tables.factors), fills = for_each_row(tables.fills);
  return select(is_nan(picked), fills, scaled);
}

}  // namespace

Value tree_ensemble(const Operand& x, const Forest& forest, const TreeEnsembleOptions& options) {
  const Call call("tree_ensemble", x);
  const TensorType type = x.type();
  if (type.shape.size() != 2 || !is_float(type.dtype) || type.shape[1] == 0)
    call.reject("expected floats of [rows, features], found {}", to_string(type));
  const detail::Bounded input = call.bounded(x);
  if (input.is_bounded(1)) call.reject("the number of features of {} must be fixed", to_string(type));
  const Expr features = widen(input.value);
  const DType dtype = options.dtype.value_or(features.dtype());
  if (dtype != f32 && dtype != f64) call.reject("dtype is {}, but must be f32 or f64", name_of(dtype));

  const Aggregate aggregate = options.aggregate;
  const TreeTables tables = detail::tables_of(forest, ir::type_of(features), dtype, aggregate, call);
  const int64_t rows = type.shape[0];
  const Shape shape{rows, tables.trees.shape()[0], tables.votes.shape()[1]};
  call.expect_valid(shape);
  const ir::Values operands{columns_of(call, features, tables),
                            call(tables.trees),
                            call(tables.nodes),
                            call(tables.thresholds),
                            call(tables.votes),
                            call(tables.branches)};
  ir::Builder& b = call.builder();
  Value votes = call.result(
      {b.value<ir::TreeEnsembleOp>(dtype, shape, operands, b.integer("depth", tables.depth)), input.spans});

  if (aggregate == Aggregate::none) return votes;
  if (aggregate == Aggregate::min || aggregate == Aggregate::max) {
    const Value best = aggregate == Aggregate::min ? min(votes, 1) : max(votes, 1);
    return where(best == detail::absent_vote(aggregate), 0, best);
  }
  const Value total = reshape(votes, {rows, forest.outputs});
  return aggregate == Aggregate::sum ? total : total / std::ssize(forest.roots);
}

}  // namespace weft
