#include "weft/passes/tensor_cores.h"

#include <cmath>

#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

namespace {

constexpr int64_t row_unit = 8, max_row = 128;

/// Takes a constant factor or divisor off, if that is a normal f32 and so changes only the rounding.
bool take_factor(Unscaled& x) {
  mlir::Operation* op = x.value.getDefiningOp();
  if (!llvm::isa_and_nonnull<MulOp, DivOp>(op)) return false;
  const bool is_first = llvm::isa<MulOp>(op) && splat_of(op->getOperand(0));
  const double constant = splat_of(op->getOperand(is_first ? 0 : 1)).value_or(0).as<double>();
  const double factor = llvm::isa<MulOp>(op) ? x.factor * constant : x.factor / constant;
  if (is_half(dtype_of(x.value)) || !std::isnormal(static_cast<float>(factor))) return false;
  x = {op->getOperand(is_first ? 1 : 0), factor};
  return true;
}

bool take_cast(Unscaled& x) {
  auto op = x.value.getDefiningOp<CastOp>();
  if (!op || dtype_of(op) != f32 || !is_half(dtype_of(op.getInput()))) return false;
  x.value = op.getInput();
  return true;
}

/// An operand as movement, one cast and factors on top of a tensor.
struct Origin : Unscaled {
  explicit Origin(mlir::Value operand) : Unscaled{operand} {
    while (take_factor(*this) || take_cast(*this) || take_movement()) continue;
  }

  bool take_movement() {
    mlir::Operation* op = value.getDefiningOp();
    if (op == nullptr || !has<trait::Movement>(op) || llvm::isa<ConcatOp>(op)) return false;
    movements.push_back(op);
    value = op->getOperand(0);
    return true;
  }

  /// Ops for one user alone, which fusion therefore leaves in its kernel.
  Expr rebuild(Builder& b, DType narrow) const {
    Expr x = b(value);
    if (is_inlinable(x.getDefiningOp())) x = stored(x);
    for (mlir::Operation* movement : llvm::reverse(movements)) {
      mlir::Operation* copy = b.clone(*movement);
      copy->setOperand(0, x);
      copy->getResult(0).setType(b.type(narrow, shape_of(movement->getResult(0))));
      x = b(copy->getResult(0));
    }
    return factor == 1 ? widen(x) : widen(x) * factor;
  }

  llvm::SmallVector<mlir::Operation*> movements;  ///< the last first
};

void expose(mlir::Operation* op) {
  llvm::SmallVector<mlir::OpOperand*> operands;
  for (mlir::OpOperand& operand : op->getOpOperands().take_front(3)) operands.push_back(&operand);
  if (auto gradient = llvm::dyn_cast<AttentionGradientOp>(op))
    operands.push_back(&gradient.getCotangentMutable());
  const DType narrow = dtype_of(Origin(op->getOperand(0)).value);
  const auto is_alike = [&](mlir::OpOperand* operand) {
    return dtype_of(Origin(operand->get()).value) == narrow;
  };
  if (!fits_tensor_cores(Attention::of(op)) || !is_half(narrow) || !llvm::all_of(operands, is_alike)) return;
  Builder b(op);
  for (mlir::OpOperand* operand : operands) operand->set(Origin(operand->get()).rebuild(b, narrow));
}

}  // namespace

bool fits_tensor_cores(const Attention& attention) {
  const auto fits = [](mlir::Value matrix) {
    return shape_of(matrix).back() % row_unit == 0 && shape_of(matrix).back() <= max_row;
  };
  return shape_of(attention.query).end()[-2] > max_decoding_queries && fits(attention.key) &&
         fits(attention.value);
}

Unscaled unscaled(mlir::Value operand) {
  Unscaled x{operand};
  while (take_factor(x) || take_cast(x)) continue;
  return x;
}

void expose_narrow_operands(Module& module) {
  for (mlir::Operation* op : ops_within(module.op()))
    if (has<trait::Attends>(op)) expose(op);
}

}  // namespace weft::passes
