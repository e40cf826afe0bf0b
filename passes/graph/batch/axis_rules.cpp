// One rule for each op. An op without one does not compile.

#include "graph/batch/axis_rules.h"

#include <numeric>

namespace weft::passes {
namespace {

using namespace ir;

int64_t rank_of(mlir::Value value) { return std::ssize(shape_of(value)); }

Labels none(mlir::Value value) { return Labels(rank_of(value), unlabelled); }

/// Each axis is labelled with its own number, except those that are left out.
Labels all_but(mlir::Value value, Extents axes = {}) {
  Labels labels(llvm::seq(rank_of(value)).begin(), llvm::seq(rank_of(value)).end());
  for (const int64_t axis : axes) labels[axis] = unlabelled;
  return labels;
}

Labels only_first(mlir::Value value) {
  Labels labels = none(value);
  labels[0] = 0;
  return labels;
}

/// The leading axes of a stack of matrices are labelled with their numbers.
Labels matrices(mlir::Value value, int64_t rows, int64_t columns) {
  Labels labels = all_but(value);
  labels.end()[-2] = rows;
  labels.back() = columns;
  return labels;
}

AxisRule for_all(mlir::Operation* op, llvm::function_ref<Labels(mlir::Value)> labels) {
  AxisRule rule;
  for (const mlir::Value operand : op->getOperands()) rule.operands.push_back(labels(operand));
  for (const mlir::Value result : op->getResults()) rule.results.push_back(labels(result));
  return rule;
}

/// For an op that works along some axes, and leaves the others alone. A scalar operand has none.
AxisRule along(mlir::Operation* op, Extents axes) {
  return for_all(op,
                 [&](mlir::Value value) { return rank_of(value) == 0 ? Labels() : all_but(value, axes); });
}

template <class Op, class... Ops>
concept OneOf = (std::same_as<Op, Ops> || ...);

template <class Op>
  requires Has<Op, trait::Pointwise> || OneOf<Op, ReluOp, SigmoidOp, GeluOp, GeluTanhOp, ConstantOp>
AxisRule rule(Op op) {
  return along(op, {});
}

template <
    OneOf<SoftmaxOp, LogSoftmaxOp, RecurrenceOp, ArgsortOp, DynamicSliceOp, DynamicUpdateOp, ScatterOp> Op>
AxisRule rule(Op op) {
  return along(op, op.getAxis());
}

template <OneOf<ReduceOp, NormalizeOp> Op>
AxisRule rule(Op op) {
  return along(op, op.getAxes());
}

/// What depends on positions, sums over the batch, involves other ranks or computes nothing.
template <class Op>
  requires Has<Op, trait::Collective> || Has<Op, trait::Internal> ||
           OneOf<Op, IotaOp, RandomBitsOp, FilterGradientOp, ReshapeOp, VariableOp, ReadOp, AssignOp, CheckOp,
                 YieldOp, ScanOp, WhileOp, CondOp, GradOp, StopGradientOp, CustomGradientOp, CheckpointOp,
                 CustomKernelOp, BarrierOp>
AxisRule rule(Op op) {
  return for_all(op, none);
}

/// The first axis of the first operand is that of the result.
template <OneOf<ConvolutionOp, TransposedConvolutionOp, TreeEnsembleOp> Op>
AxisRule rule(Op op) {
  AxisRule result = for_all(op, none);
  result.operands[0] = only_first(op->getOperand(0));
  result.results[0] = only_first(op->getResult(0));
  return result;
}

// The new and the stretched axes have labels that the operand lacks.
AxisRule rule(BroadcastOp op) {
  const Extents from = shape_of(op.getInput()), to = shape_of(op);
  Labels input;
  for (size_t axis = to.size() - from.size(); const int64_t extent : from) {
    input.push_back(extent == to[axis] ? static_cast<int64_t>(axis) : unlabelled);
    ++axis;
  }
  return {{input}, {all_but(op)}};
}

AxisRule rule(TransposeOp op) { return {{all_but(op.getInput())}, {Labels(op.getPermutation())}}; }

AxisRule rule(SliceOp op) {
  const int64_t axis = op.getAxis();
  if (op.getStep() != 1) return along(op, axis);
  const int64_t period = std::gcd(op.getStart(), std::gcd(shape_of(op)[axis], shape_of(op.getInput())[axis]));
  return {{all_but(op.getInput())}, {all_but(op)}, axis, period};
}

AxisRule rule(ConcatOp op) {
  AxisRule result = along(op, {});
  result.shifted = op.getAxis();
  for (const mlir::Value part : op.getInputs())
    result.period = std::gcd(result.period, shape_of(part)[op.getAxis()]);
  return result;
}

AxisRule rule(WindowOp op) {
  const Labels input = all_but(op.getInput(), op.getAxis());
  Labels windows = input;
  windows.insert(windows.begin() + op.getAxis(), unlabelled);
  return {{input}, {windows}};
}

AxisRule rule(GatherOp op) { return {{all_but(op.getInput(), op.getAxis()), all_but(op)}, {all_but(op)}}; }

AxisRule rule(MatmulOp op) {
  const int64_t rows = rank_of(op) - 2, columns = rows + 1;
  return {{matrices(op, rows, unlabelled), matrices(op, unlabelled, columns)}, {all_but(op)}};
}

AxisRule rule(BatchNormOp op) { return {{all_but(op), {1}, {1}, {1}}, {all_but(op)}}; }

template <OneOf<DequantizeOp, DequantizeBlocksOp> Op>
AxisRule rule(Op op) {
  return along(op, rank_of(op) - 1);
}

AxisRule rule(BlockMatmulOp op) {
  AxisRule result = for_all(op, none);
  result.results[0] = all_but(op, rank_of(op) - 1);
  std::fill_n(result.operands.begin(), 3, result.results[0]);
  return result;
}

AxisRule rule(AttentionOp op) {
  const mlir::Value query = op.getQuery();
  const Labels by_query = matrices(query, rank_of(query) - 2, unlabelled),
               by_key = matrices(query, unlabelled, unlabelled);
  return {{by_query, by_key, by_key, by_query, by_query, by_query, by_query}, {by_query, by_query, by_query}};
}

AxisRule rule(AttentionGradientOp op) {
  const int64_t rank = rank_of(op.getQuery());
  return along(op, {rank - 2, rank - 1});
}

}  // namespace

AxisRule axis_rule(mlir::Operation* op) {
  AxisRule result;
  visit(op, [&](auto typed) { result = rule(typed); });
  return result;
}

std::optional<int64_t> axis_with(const Labels& labels, int64_t label) {
  const auto* found = llvm::find(labels, label);
  return found == labels.end() ? std::nullopt : std::optional<int64_t>(found - labels.begin());
}

}  // namespace weft::passes
