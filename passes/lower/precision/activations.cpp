// It runs before autodiff, so the cotangent of each value that it rounds is rounded too.

#include "lower/precision/rounding.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

bool is_product(mlir::Operation* op) {
  return has<trait::Contracts>(op) || has<trait::Convolves>(op) || has<trait::Attends>(op);
}

/// Whether the op hands a value on as it is, so that rounding would lose precision and save nothing.
bool ends_there(mlir::Operation* user) {
  return user->hasTrait<mlir::OpTrait::IsTerminator>() || llvm::isa<AssignOp, GradOp>(user);
}

/// The last of the reshapes that are a value's only use.
mlir::Value last_reshape(mlir::Value value) {
  while (value.hasOneUse() && llvm::isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return value;
}

class Activations {
 public:
  Activations(Module& module, DType dtype) : variables_(module.op()), dtype_(dtype) {}

  void find_weight(mlir::Operation* op) {
    const auto is_weight = [&](mlir::Value operand) { return weights_.contains(operand); };
    if (op->getNumRegions() == 0 && !is_product(op) && llvm::all_of(op->getOperands(), is_weight))
      weights_.insert_range(op->getResults());
  }

  void visit(mlir::Operation* op) {
    if (op->getNumResults() == 0 || (op->getNumRegions() > 0 && !llvm::isa<CustomGradientOp>(op))) return;
    if (is_product(op)) return round_around(op);
    if (llvm::isa<WindowOp>(op)) round_pooled(op->getOperand(0));
    const auto is_weight = [&](mlir::Value operand) { return weights_.contains(operand); };

    // As with PyTorch's autocast, layer norms and softmax give f32.
    const mlir::Value result = op->getResult(0);
    const bool follows = has<trait::Pointwise>(op) || has<trait::Movement>(op) ||
                         llvm::isa<ReluOp, SigmoidOp, GeluOp, GeluTanhOp, BatchNormOp, CustomGradientOp>(op);
    const auto counts = [&](mlir::Value operand) {
      return dtype_of(operand) == f32 && !is_weight(operand) && !operand.getDefiningOp<BroadcastOp>();
    };
    const auto operands =
        llvm::isa<CustomGradientOp>(op) ? op->getOperands().take_front() : op->getOperands();
    const auto data = llvm::filter_to_vector(operands, counts);
    if (follows && dtype_of(result) == f32 && !data.empty() &&
        llvm::all_of(data, [&](mlir::Value operand) { return from_narrow_.contains(operand); }))
      from_narrow_.insert(result);
  }

 private:
  /// A rounded copy, right after the value.
  mlir::Value rounded(mlir::Value value) {
    Builder b(value.getLoc(), value.getContext());
    b.setInsertionPointAfterValue(value);
    const mlir::Value copy = widen(cast(b(value), dtype_));
    from_narrow_.insert(copy);
    rounded_.insert(copy);
    return copy;
  }

  /// Gives a value's users its rounded copy.
  void round_for_all(mlir::Value value) {
    if (rounded_.contains(value)) return;
    const auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    const mlir::Value copy = rounded(value);
    for (mlir::OpOperand* use : uses)
      if (!ends_there(use->getOwner())) use->set(copy);
  }

  /// What comes only from rounded values, such as a residual block's result, needs no second copy in f32.
  void round_operand(mlir::OpOperand& operand) {
    mlir::Value source = operand.get();
    while (source.getDefiningOp<ReshapeOp>()) source = source.getDefiningOp()->getOperand(0);
    if (from_narrow_.contains(source) && !has<trait::Movement>(source.getDefiningOp())) round_for_all(source);
    // Even then it has a cast of its own, which rounds this product's share of the cotangent.
    operand.set(rounded(operand.get()));
  }

  /// A pool reads its image from memory, as a convolution does.
  void round_pooled(mlir::Value image) {
    const auto is_data = [](mlir::Value part) { return !splat_of(part); };
    while (llvm::isa_and_nonnull<ConcatOp, ReshapeOp, SliceOp>(image.getDefiningOp()) &&
           llvm::count_if(image.getDefiningOp()->getOperands(), is_data) == 1)
      image = *llvm::find_if(image.getDefiningOp()->getOperands(), is_data);
    if (from_narrow_.contains(image) && !has<trait::Movement>(image.getDefiningOp())) round_for_all(image);
  }

  /// Whether it repeats a trainable variable. Another row, such as a mask, might not fit the narrow type.
  bool is_bias(mlir::Value term) const {
    if (!term.getDefiningOp<BroadcastOp>()) return false;
    while (llvm::isa_and_nonnull<BroadcastOp, ReshapeOp, SliceOp>(term.getDefiningOp()))
      term = term.getDefiningOp()->getOperand(0);
    auto read = term.getDefiningOp<ReadOp>();
    auto variable = read ? variables_.lookup<VariableOp>(read.getVariable()) : nullptr;
    return variable && !variable.getConstant() && !variable.getFrozen();
  }

  void round_result(mlir::Value product) {
    mlir::Value last = last_reshape(product);
    auto sum = last.hasOneUse() ? llvm::dyn_cast<AddOp>(*last.user_begin()) : nullptr;
    if (sum && is_bias(sum.getRhs()))
      last = last_reshape(sum);
    else
      sum = nullptr;
    if (llvm::all_of(last.getUsers(), ends_there)) return;
    // A batch norm may yet be folded into the filter.
    if (last.hasOneUse() && llvm::isa<BatchNormOp>(*last.user_begin())) {
      from_narrow_.insert(product);
      return;
    }
    round_for_all(product);
    if (!sum || llvm::any_of(sum->getUsers(), ends_there)) return;
    // A narrow bias is what cuBLASLt adds.
    Builder b(sum);
    const Expr lhs = cast(b(sum.getLhs()), dtype_), biased = widen(lhs + cast(b(sum.getRhs()), dtype_));
    sum.replaceAllUsesWith(mlir::Value(biased));
    from_narrow_.insert(biased);
    rounded_.insert(biased);
  }

  void round_around(mlir::Operation* op) {
    if (dtype_of(op->getResult(0)) != f32) return;
    // An outer product, as of positions and frequencies, becomes a multiplication in f32.
    if (llvm::isa<MatmulOp>(op) && shape_of(op->getOperand(0)).back() == 1) return;
    if (llvm::isa<AttentionOp>(op) && has_many_queries(op)) {
      for (mlir::OpOperand& operand : op->getOpOperands().take_front(3)) {
        mlir::OpOperand& unscaled = beneath_factors(operand);
        unscaled.set(rounded(unscaled.get()));
      }
      return round_result(op->getResult(0));
    }
    // The product of two activations may be a weight's gradient, or scores.
    if (has<trait::Attends>(op) ||
        weights_.contains(op->getOperand(0)) == weights_.contains(op->getOperand(1)))
      return;
    round_operand(op->getOpOperand(weights_.contains(op->getOperand(0)) ? 1 : 0));
    round_result(op->getResult(0));
  }

  mlir::SymbolTable variables_;
  DType dtype_;
  llvm::DenseSet<mlir::Value> weights_;      // made of variables and constants, by no product
  llvm::DenseSet<mlir::Value> from_narrow_;  // made of rounded values, element by element
  llvm::DenseSet<mlir::Value> rounded_;
};

}  // namespace

void round_activations(Module& module, DType dtype) {
  Activations activations(module, dtype);
  const std::vector<mlir::Operation*> ops = ops_within(module.op());
  for (mlir::Operation* op : ops) activations.find_weight(op);
  for (mlir::Operation* op : ops) activations.visit(op);
}

}  // namespace weft::passes
