// The rule of mixed precision: each f32 factor of a product is rounded, and its sums stay f32.

#include "lower/precision/overflow.h"
#include "lower/precision/rounding.h"
#include "lower/precision/views.h"
#include "weft/ir/attention.h"
#include "weft/ir/convolution.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

/// None unless it is a product that the target has narrow instructions for.
llvm::SmallVector<mlir::OpOperand*, 4> factors_of(mlir::Operation* op, const Target& target) {
  if (llvm::isa<MatmulOp>(op) || has<trait::Convolves>(op))
    return {&op->getOpOperand(0), &op->getOpOperand(1)};
  if (!has<trait::Attends>(op) || !target.is_gpu() || !has_many_queries(op)) return {};
  return llvm::map_to_vector<4>(Attention::factors_of(op),
                                [](mlir::OpOperand* factor) { return &beneath_factors(*factor); });
}

void round(mlir::OpOperand& factor, DType dtype, Rounded& rounded) {
  Builder b(factor.getOwner());
  const Expr wide = b(factor.get());
  if (wide.dtype() != f32 || Views(wide).dequantize() || narrow_type_of(wide)) return;
  note_variables(wide, rounded);
  // Attention gets narrow operands later, once all of them are known to be.
  const bool takes_narrow =
      llvm::isa<MatmulOp>(factor.getOwner()) || has<trait::Convolves>(factor.getOwner());
  factor.set(takes_narrow ? narrowed(wide, dtype) : widen(narrowed(wide, dtype)));
}

/// Whether a GPU is better off with a product's result rounded too.
bool has_narrow_result(mlir::Operation* op, DType dtype, const Target& target) {
  // A library takes one type for all three tensors. In f16 a sum over a whole batch could overflow.
  if (has<trait::Convolves>(op))
    return target.has_dnn &&
           (llvm::isa<FilterGradientOp>(op) ? dtype == bf16 : Convolution::of(op).groups > 1);
  // The gradient of attention can read the copy that the next layer has, if there is one.
  const auto rounds = [&](mlir::Operation* user) {
    return llvm::isa<CastOp>(user) && dtype_of(user->getResult(0)) == dtype;
  };
  const auto users = op->getResult(0).getUsers();
  return llvm::isa<AttentionOp>(op) && llvm::any_of(users, rounds) &&
         llvm::all_of(users, has<trait::Pointwise>);
}

/// Gives all that use a result its rounded copy.
void round_result(mlir::Value result, DType dtype) {
  Builder b(result.getDefiningOp());
  b.setInsertionPointAfterValue(result);
  const Expr narrow = cast(b(result), dtype);
  result.replaceAllUsesExcept(widen(narrow), narrow.getDefiningOp());
}

}  // namespace

Rounded mix_precision(Module& module, DType dtype, const Target& target) {
  Rounded rounded;
  for (mlir::Operation* op : ops_within(module.op())) {
    const auto factors = factors_of(op, target);
    if (factors.empty() || dtype_of(op->getResult(0)) != f32) continue;
    for (mlir::OpOperand* factor : factors) round(*factor, dtype, rounded);
    if (has_narrow_result(op, dtype, target)) round_result(op->getResult(0), dtype);
  }
  // A choice among rounded values, as in the gradient of a ReLU, is stored narrow like them.
  const auto is_narrow = [&](mlir::Value x) {
    return narrow_type_of(x) == dtype || splat_of(x).value_or(1).bits(f32) == 0;
  };
  for (mlir::Operation* op : ops_within(module.op()))
    if (llvm::isa<SelectOp>(op) && dtype_of(op->getResult(0)) == f32 &&
        llvm::all_of(op->getOperands().drop_front(), is_narrow)) {
      Builder b(op);
      ir::replace(op, widen(select(b(op->getOperand(0)), narrowed(b(op->getOperand(1)), dtype),
                                   narrowed(b(op->getOperand(2)), dtype))));
    }
  // What is rounded a second time, as an activation that enters the next product is, stays narrow in between.
  for (mlir::Operation* op : ops_within(module.op()))
    if (llvm::isa<CastOp>(op) && dtype_of(op->getResult(0)) == dtype &&
        narrow_type_of(op->getOperand(0)) == dtype) {
      Builder b(op);
      ir::replace(op, unwidened(b(op->getOperand(0))));
    }
  return rounded;
}

}  // namespace weft::passes
