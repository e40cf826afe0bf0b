#include "weft/ir/narrow.h"

#include "weft/ir/traversal.h"

namespace weft::ir {
namespace {

/// Whether every element is a constant that `half` holds, or is cast from a type that `accepts`.
bool comes_from(mlir::Value value, DType half, llvm::function_ref<bool(DType)> accepts) {
  bool fits = dtype_of(value) == f32, has_data = false;
  dependency_order(value, [&](mlir::Value part) {
    if (dtype_of(part) == i64) return false;  // an index
    mlir::Operation* op = part.getDefiningOp();
    if (const std::optional<Scalar> splat = splat_of(part)) {
      fits &= splat->to(half).bits(f32) == splat->bits(f32);
      return false;
    }
    if (has<trait::Movement>(op)) return fits;
    fits &= llvm::isa_and_nonnull<CastOp>(op) && accepts(dtype_of(op->getOperand(0)));
    has_data = true;
    return false;
  });
  return fits && has_data;
}

/// Whether the op passes on about all elements of its operands.
bool rearranges(mlir::Operation* op) {
  return has<trait::Movement>(op) && !llvm::isa<GatherOp, DynamicSliceOp>(op);
}

}  // namespace

bool is_widened(mlir::Value value, DType half) {
  return comes_from(value, half, [&](DType source) { return source == half; });
}

std::optional<DType> half_type_of(mlir::Value lhs, mlir::Value rhs) {
  for (const DType half : {bf16, f16}) {
    const auto is_exact = [&](mlir::Value factor) {
      return comes_from(factor, half, [&](DType source) { return source == half || size_of(source) == 1; });
    };
    if ((is_widened(lhs, half) && is_exact(rhs)) || (is_widened(rhs, half) && is_exact(lhs))) return half;
  }
  return std::nullopt;
}

Expr narrowed(Expr x, DType dtype) {
  Builder& b = x.builder();
  const auto narrow = [&](mlir::Value wide) {
    auto widening = wide.getDefiningOp<CastOp>();
    return widening && dtype_of(widening.getInput()) == dtype ? b(widening.getInput()) : cast(b(wide), dtype);
  };
  mlir::IRMapping mapping;
  for (mlir::Operation* op :
       dependency_order(x, [](mlir::Value value) { return rearranges(value.getDefiningOp()); })) {
    for (mlir::Value operand : op->getOperands())
      if (!mapping.contains(operand)) mapping.map(operand, narrow(operand));
    mlir::Value copy = b.clone(*op, mapping)->getResult(0);
    copy.setType(b.type(dtype, shape_of(copy)));
  }
  return mapping.contains(x) ? b(mapping.lookup(mlir::Value(x))) : narrow(x);
}

}  // namespace weft::ir
