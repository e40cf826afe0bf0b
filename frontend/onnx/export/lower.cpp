#include "lower.h"

#include <cmath>

#include "weft/ir/attention.h"
#include "weft/ir/convolution.h"
#include "weft/ir/decompose.h"
#include "weft/ir/stored.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::onnx::exporter {
namespace {

using namespace ir;

bool is_splat(mlir::Value value, double number) {
  while (llvm::isa_and_nonnull<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  const std::optional<Scalar> splat = splat_of(value);
  return splat && splat->as<double>() == number;
}

/// Spells attention as other exporters do, round a softmax, with only the masking that it has.
void lower_attention(AttentionOp op) {
  if (llvm::any_of(op->getOperands(), is_empty) || !op.getMaximum().use_empty() ||
      !op.getLogTotal().use_empty())
    return;
  Builder b(op);
  const Expr bias = b(op.getBias()), limits = b(op.getLimits());
  const int64_t last = bias.rank() - 1;
  Expr scores = keep(b(op.getMask()), matmul(b(op.getQuery()), transpose(b(op.getKey())))),
       value = b(op.getValue());
  Expr penalties = cast(bias, scores.dtype());
  if (!is_splat(bias, 0)) scores = scores + penalties;
  scores = cast(cast(scores, bias.dtype()), scores.dtype());
  if (!is_splat(limits, bias.shape()[last])) {
    const Expr visible = less(b.iota(bias.shape(), last), broadcast(limits, bias.shape()));
    scores = select(visible, scores, scores.like(-HUGE_VAL));
    penalties = select(visible, penalties, penalties.like(-HUGE_VAL));
    // Keys that no query sees may hold anything.
    const Expr count = broadcast(reduce(Reduction::max, limits, last - 1), value.shape());
    value = keep(less(b.iota(value.shape(), last - 1), count), value);
  }
  const Expr weights = b.value<SoftmaxOp>(scores.dtype(), scores.shape(), scores, b.integer("axis", last));
  Expr output = matmul(weights * b(op.getKeep()), value);
  if (op.getZeroMaskedRows() && !is_splat(penalties, 0)) {
    const Expr is_masked = reduce(Reduction::min, equal(penalties, penalties.like(-HUGE_VAL)), last);
    output = select(broadcast(is_masked, output.shape()), output.like(0), output);
  }
  op.getOutput().replaceAllUsesWith(output);
  op.erase();
}

/// Whether a composite stays, as the ONNX node of the same meaning.
bool has_node(mlir::Operation* op) {
  if (has<trait::Attends>(op) || llvm::isa<TreeEnsembleOp>(op)) return false;
  const bool is_f64 = dtype_of(op->getResult(0)) == f64;
  // `LayerNormalization` takes the last axes, and keeps its statistics in f32.
  if (auto norm = llvm::dyn_cast<NormalizeOp>(op)) {
    const int64_t first = std::ssize(shape_of(norm)) - std::ssize(norm.getAxes());
    return !is_f64 && !norm.getAxes().empty() &&
           llvm::all_of(norm.getAxes(), [&](int64_t axis) { return axis >= first; });
  }
  return !is_f64 || !llvm::isa<GeluOp, GeluTanhOp>(op);
}

/// All but a cumulative sum become a scan over the positions after the first.
void lower_recurrence(RecurrenceOp op) {
  if (is_splat(op.getFactors(), 1)) return;
  Builder b(op);
  const Expr factors = move_axis(widen(b(op.getFactors())), op.getAxis(), 0);
  const Expr terms = move_axis(widen(b(op.getTerms())), op.getAxis(), 0);
  const int64_t steps = terms.shape()[0] - 1;
  if (steps == 0) return replace(op, op.getTerms());

  const Expr first = slice(terms, 0, 0, 1), state = reshape(first, terms.shape().drop_front());
  const Values inputs{state, slice(factors, 0, 1, steps), slice(terms, 0, 1, steps)};
  auto scan = b.add<ScanOp>({state.getType(), inputs[2].getType()}, inputs,
                            {b.integer("carries", 1), b.integer("length", steps)});
  b.fill(scan.getBody(), {state.getType(), state.getType(), state.getType()},
         [&](mlir::ValueRange arguments) {
           const Expr next = b(arguments[1]) * b(arguments[0]) + b(arguments[2]);
           return Values{next, next};
         });
  replace(op, cast(move_axis(ir::concat({first, b(scan.getResult(1))}, 0), 0, op.getAxis()), dtype_of(op)));
}

/// It is a convolution of the image with the features, in which batches and channels have changed places, and
/// so have strides and dilations.
Expr filter_gradient(const Convolution& c, Expr image, Expr features) {
  Shape grouped = c.image;
  grouped[1] = c.filter[1];
  grouped.insert(grouped.begin() + 1, c.groups);
  const Shape swapped = with_extent(with_extent(c.image, 0, c.filter[1]), 1, c.groups * c.image[0]);
  const Expr batches = reshape(move_axis(move_axis(reshape(image, grouped), 2, 0), 2, 1), swapped),
             taps = move_axis(features, 1, 0);
  Shape result = c.filter;
  std::swap(result[0], result[1]);
  const Convolution dual{swapped, taps.shape().vec(), result, c.dilations, c.padding, c.strides, c.groups};
  return move_axis(dual.features_from(batches, taps), 1, 0);
}

/// Leaves a plain or transposed convolution of f32 or f64.
void lower_convolution(mlir::Operation* op) {
  Builder b(op);
  const Convolution c = Convolution::of(op);
  const Expr first = widen(b(op->getOperand(0))), second = widen(b(op->getOperand(1)));
  const Expr result = llvm::isa<FilterGradientOp>(op) ? filter_gradient(c, first, second)
                      : llvm::isa<ConvolutionOp>(op)  ? c.features_from(first, second)
                                                      : c.image_from(first, second);
  replace(op, cast(result, dtype_of(op->getResult(0))));
}

}  // namespace

void lower(Module& module) {
  passes::drop_gradient_marks(module);
  passes::differentiate(module);
  passes::choose_custom_kernels(module, /*device=*/"", /*trusts_files=*/false);
  passes::remove_dead_code(module);
  module.op().walk(lower_attention);
  decompose(module.op(), std::not_fn(has_node));
  // Runtimes disagree on empty tensors, and ONNX reads a size of 0 in a shape as "unchanged".
  passes::remove_empty_tensors(module);
  module.op().walk(lower_recurrence);

  // ONNX Runtime convolves only f32, so with any in f64 they are all matmuls on windows.
  const auto convolutions = llvm::filter_to_vector(ops_within(module.op()), has<trait::Convolves>);
  const bool has_f64 =
      llvm::any_of(convolutions, [](mlir::Operation* op) { return dtype_of(op->getResult(0)) == f64; });
  for (mlir::Operation* op : convolutions) lower_convolution(op);
  if (!has_f64) return;
  passes::lower_convolutions(module, {}, /*carry_layouts=*/false, /*use_winograd=*/false);
  remove_decisions(module.op());
  passes::remove_empty_tensors(module);
}

}  // namespace weft::onnx::exporter
