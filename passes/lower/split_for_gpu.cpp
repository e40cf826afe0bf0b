#include "weft/ir/builder.h"
#include "weft/ir/index_map.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// One thread goes along a scatter's axis, and one block along a cumulative sum's. From these lengths on, that
// takes longer than more kernels do.
constexpr int64_t max_scatter_length = 8192, max_sum_length = 65536, sum_piece = 4096;

/// One kernel's blocks own queries, and another's keys.
void split_gradient(AttentionGradientOp op) {
  auto by_keys = llvm::cast<AttentionGradientOp>(Builder(op).clone(*op));
  by_keys.setByKeys(true);
  op.getOfKey().replaceAllUsesWith(by_keys.getOfKey());
  op.getOfValue().replaceAllUsesWith(by_keys.getOfValue());
}

/// A stable sort keeps the order of each destination's updates, and lets every destination have a thread.
void group_scatter(ScatterOp op) {
  const int64_t axis = op.getAxis();
  const Extents shape = shape_of(op.getIndices());
  if (shape[axis] <= max_scatter_length) return;
  Builder b(op);
  Expr compact = b(op.getIndices());
  for (int64_t other = 0; other < compact.rank(); ++other)
    if (other != axis && !varies_along(op.getIndices(), other)) compact = slice(compact, other, 0, 1);
  const Expr order = b.value<ArgsortOp>(i64, compact.shape(), compact, b.integer("axis", axis));
  op.getIndicesMutable().set(broadcast(materialize(gather(compact, order, axis)), shape));
  op.getUpdatesMutable().set(gather(b(op.getUpdates()), broadcast(order, shape), axis));
  op.setGrouped(true);
}

/// A sum of two terms, as in the gradient of a pool whose windows overlap, is no kernel but an addition.
void unroll_pair(ReduceOp op) {
  if (op.getKind() != Reduction::sum || op.getAxes().size() != 1 ||
      shape_of(op.getInput())[op.getAxes()[0]] != 2)
    return;
  Builder b(op);
  const Expr x = b(op.getInput()), first = slice(x, op.getAxes()[0], 0, 1);
  ir::replace(op, first + slice(x, op.getAxes()[0], 1, 1));
}

/// Sums within pieces, and adds to each the totals of those before it.
void split_sum(RecurrenceOp op, bool has_f64) {
  const auto [before, length, after] = split_at(shape_of(op), op.getAxis());
  if (length <= max_sum_length || splat_of(op.getFactors()).value_or(0).as<double>() != 1) return;
  Builder b(op);
  const auto running = [](Expr terms, int64_t axis) { return recurrence(terms.like(1), terms, axis); };
  const int64_t pieces = llvm::divideCeil(length, sum_piece);
  const Expr terms = cast(reshape(b(op.getTerms()), {before, length, after}),
                          has_f64 && dtype_of(op) == f32 ? f64 : dtype_of(op));
  const Expr within =
      running(reshape(pad(terms, 1, 0, pieces * sum_piece - length), {before, pieces, sum_piece, after}), 2);
  const Expr earlier = shift(running(slice(within, 2, sum_piece - 1, 1), 1), 1, 1, -0.0);
  const Expr sums = reshape(within + broadcast(earlier, within.shape()), {before, pieces * sum_piece, after});
  ir::replace(op, reshape(cast(slice(sums, 1, 0, length), dtype_of(op)), shape_of(op)));
}

}  // namespace

void split_for_gpu(Module& module, const Target& target) {
  module.op().walk(unroll_pair);
  module.op().walk(group_scatter);
  module.op().walk([&](RecurrenceOp op) { split_sum(op, target.has_f64); });
  module.op().walk(split_gradient);
}

}  // namespace weft::passes
