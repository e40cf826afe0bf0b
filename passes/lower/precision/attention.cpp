// Tensor cores want attention's factors as memory holds them, so the op takes their casts and their constant
// factors into itself.

#include "weft/ir/attention.h"

#include <cmath>

#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

/// An operand as movement, at most one cast and constant factors on top of a tensor.
struct Origin {
  explicit Origin(mlir::Value operand) : value(operand) {
    while (take_factor() || take_cast() || (dtype_of(value) != f64 && take_movement())) continue;
  }

  /// Takes a constant factor or divisor off, if that is a normal f32 and so changes only the rounding.
  bool take_factor() {
    mlir::Operation* op = value.getDefiningOp();
    if (!llvm::isa_and_nonnull<MulOp, DivOp>(op)) return false;
    const bool is_first = llvm::isa<MulOp>(op) && splat_of(op->getOperand(0));
    const double constant = splat_of(op->getOperand(is_first ? 0 : 1)).value_or(0).as<double>();
    const double factor = llvm::isa<MulOp>(op) ? scale * constant : scale / constant;
    if (is_half(dtype_of(value)) || !std::isnormal(static_cast<float>(factor))) return false;
    value = op->getOperand(is_first ? 1 : 0);
    scale = factor;
    return true;
  }

  bool take_cast() {
    auto op = value.getDefiningOp<CastOp>();
    if (!op || dtype_of(op) != f32 || !is_half(dtype_of(op.getInput()))) return false;
    value = op.getInput();
    return true;
  }

  bool take_movement() {
    mlir::Operation* op = value.getDefiningOp();
    if (!has<trait::Movement>(op) || llvm::isa<ConcatOp>(op)) return false;
    movements.push_back(op);
    value = op->getOperand(0);
    return true;
  }

  /// The movement alone, on a narrow tensor in memory.
  Expr rebuild(Builder& b) const {
    Expr x = b(value);
    if (is_half(x.dtype()) && is_inlinable(x.getDefiningOp())) x = materialize(x);
    for (mlir::Operation* movement : llvm::reverse(movements)) {
      mlir::Operation* copy = b.clone(*movement);
      copy->setOperand(0, x);
      copy->getResult(0).setType(b.type(x.dtype(), shape_of(movement->getResult(0))));
      x = b(copy->getResult(0));
    }
    return x;
  }

  mlir::Value value;
  double scale = 1;
  llvm::SmallVector<mlir::Operation*> movements;  ///< the last first
};

void narrow(mlir::Operation* op, const Target& target) {
  const auto factors = Attention::factors_of(op);
  const auto origins =
      llvm::map_to_vector<4>(factors, [](mlir::OpOperand* factor) { return Origin(factor->get()); });
  const DType dtype = dtype_of(origins[0].value);
  const bool is_wanted = dtype == f64 ? target.has_f64_attention : is_half(dtype) && target.has_tensor_cores;
  if (!is_wanted || !Attention::of(op).fits_tensor_cores(target) ||
      llvm::any_of(origins, [&](const Origin& origin) { return dtype_of(origin.value) != dtype; }))
    return;
  Builder b(op);
  for (auto [factor, origin] : llvm::zip(factors, origins)) factor->set(origin.rebuild(b));
  op->setAttr("scales", b.getDenseF64ArrayAttr(
                            llvm::map_to_vector(origins, [](const Origin& origin) { return origin.scale; })));
}

}  // namespace

void narrow_attention(Module& module, const Target& target) {
  // The host may have to run a prepare program.
  for (Function entry : module.entries())
    for (mlir::Operation* op : ops_within(entry))
      if (has<trait::Attends>(op)) narrow(op, target);
}

}  // namespace weft::passes
