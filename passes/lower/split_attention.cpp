// A task of attention takes all keys, and on a CPU one of its gradient a whole head. Where that would leave
// threads idle, the keys or the queries are cut into parts that count as heads of their own.

#include <limits>

#include "weft/ir/attention.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

constexpr int64_t enough_cpu_tasks = 8, queries_per_task = 64;
// Parts of these lengths are much more work than putting their results together.
constexpr int64_t min_cpu_keys = 1024, min_gpu_keys = 256, min_queries = 256;
// A GPU's block has few loads under way when it decodes, so it gains from more neighbours.
constexpr int64_t min_decoding_keys = 128;

int64_t parts_of(int64_t extent, int64_t tasks, int64_t enough_tasks, int64_t min_extent) {
  int64_t parts = tasks >= enough_tasks ? 1 : std::min(2 * enough_tasks / tasks, extent / min_extent);
  while (parts > 1 && extent % parts != 0) --parts;
  return parts;
}

/// Gives matrices a new last batch axis of parts, by cutting their rows (axis -2) or columns (-1), or by
/// repeating them.
class Cutter {
 public:
  Cutter(Builder& builder, int64_t parts) : b_(builder), parts_(parts) {}

  Expr cut(mlir::Value x, int64_t from_end) const {
    Shape shape = shape_of(x).vec();
    const int64_t rank = std::ssize(shape), axis = rank + from_end;
    shape[axis] /= parts_;
    shape.insert(shape.begin() + axis, parts_);
    return move_axis(reshape(b_(x), shape), axis, rank - 2);
  }

  Expr repeat(mlir::Value x) const {
    Shape shape = shape_of(x).vec();
    shape.insert(shape.end() - 2, 1);
    return broadcast(reshape(b_(x), shape), with_extent(shape, std::ssize(shape) - 3, parts_));
  }

 private:
  Builder& b_;
  int64_t parts_;
};

void replace_reshaped(mlir::Operation* op, llvm::ArrayRef<Expr> values) {
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
    result.replaceAllUsesWith(reshape(value, shape_of(result)));
  op->erase();
}

void split_keys(AttentionOp op, const Target& target) {
  const bool is_gpu = target.is_gpu();
  const auto [heads, queries, keys] =
      split_at(shape_of(op.getBias()), std::ssize(shape_of(op.getBias())) - 2);
  const int64_t parts = parts_of(keys, heads * llvm::divideCeil(queries, queries_per_task),
                                 is_gpu ? target.multiprocessors : enough_cpu_tasks,
                                 !is_gpu                                ? min_cpu_keys
                                 : queries <= target.decoding_queries() ? min_decoding_keys
                                                                        : min_gpu_keys);
  if (parts <= 1) return;
  Builder b(op);
  const Cutter cutter(b, parts);
  const Attention a = Attention::of(op);
  const Expr limits = cutter.repeat(a.limits);
  const int64_t axis = limits.rank() - 3;
  AttentionOp each =
      Attention{cutter.repeat(a.query),
                cutter.cut(a.key, -2),
                cutter.cut(a.value, -2),
                apply<MaxOp>(limits, limits.like(0)) - b.iota(limits.shape(), axis) * (keys / parts),
                cutter.cut(a.mask, -1),
                cutter.cut(a.bias, -1),
                cutter.cut(a.keep, -1)}
          .build(b);

  // A softmax over the parts, in which one that saw no key has no say.
  const Expr outputs = b(each.getOutput()), maxima = b(each.getMaximum()), log_totals = b(each.getLogTotal());
  const Expr nothing = maxima.like(-std::numeric_limits<double>::infinity()),
             is_empty = equal(log_totals, nothing);
  Expr maximum = reduce(Reduction::max, select(is_empty, nothing, maxima), axis);
  maximum = select(equal(maximum, maximum.like(-std::numeric_limits<double>::infinity())), maximum.like(0),
                   maximum);
  const Expr weights =
      apply<ExpOp>(select(is_empty, nothing, maxima - broadcast(maximum, maxima.shape()) + log_totals));
  Expr total = reduce(Reduction::sum, weights, axis);
  if (a.zero_masked_rows) total = select(equal(total, total.like(0)), total.like(1), total);
  const Expr terms =
      keep(broadcast(apply<NotOp>(is_empty), outputs.shape()), outputs * broadcast(weights, outputs.shape()));
  const Expr sum = reduce(Reduction::sum, terms, axis);
  const Expr output = sum / broadcast(total, sum.shape());
  replace_reshaped(op, {output, maximum, apply<LogOp>(total)});
}

void split_queries(AttentionGradientOp op) {
  const int64_t axis = std::ssize(shape_of(op.getQuery())) - 2;
  const auto [heads, queries, depth] = split_at(shape_of(op.getQuery()), axis);
  const int64_t parts = parts_of(queries, heads, enough_cpu_tasks, min_queries);
  if (parts <= 1) return;
  Builder b(op);
  const Cutter cutter(b, parts);
  Attention a = Attention::of(op);
  for (mlir::Value* operand : a.by_query()) *operand = cutter.cut(*operand, -2);
  for (mlir::Value* operand : {&a.key, &a.value}) *operand = cutter.repeat(*operand);
  Values rest;
  for (mlir::Value operand : op.getOperands().drop_front(a.operands().size()))
    rest.push_back(cutter.cut(operand, -2));
  AttentionGradientOp each = a.build_gradient(b, rest);
  replace_reshaped(op, {b(each.getOfQuery()), reduce(Reduction::sum, b(each.getOfKey()), axis),
                        reduce(Reduction::sum, b(each.getOfValue()), axis), b(each.getOfBias())});
}

}  // namespace

void split_attention(Module& module, const Target& target) {
  for (mlir::Operation* op : ops_within(module.op())) {
    if (auto forward = llvm::dyn_cast<AttentionOp>(op))
      split_keys(forward, target);
    else if (auto backward = llvm::dyn_cast<AttentionGradientOp>(op); backward && !target.is_gpu())
      split_queries(backward);
  }
}

}  // namespace weft::passes
