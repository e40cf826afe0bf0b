#include "weft/ir/narrow.h"

#include "weft/ir/attention.h"
#include "weft/ir/traversal.h"

namespace weft::ir {
namespace {

/// A copy of the movement above `x` for which `passes` holds, on the same elements in another type.
Expr retyped(Expr x, DType dtype, llvm::function_ref<bool(mlir::Operation*)> passes) {
  Builder& b = x.builder();
  const auto narrow = [&](mlir::Value wide) {
    if (const std::optional<Scalar> splat = splat_of(wide))
      return b.constant(dtype, shape_of(wide), splat->to(dtype));
    auto widening = wide.getDefiningOp<CastOp>();
    return widening && dtype_of(widening.getInput()) == dtype ? b(widening.getInput()) : cast(b(wide), dtype);
  };
  const auto is_data = [&](mlir::Value value) { return dtype_of(value) == x.dtype(); };  // and no index
  mlir::IRMapping mapping;
  for (mlir::Operation* op : dependency_order(
           x, [&](mlir::Value value) { return is_data(value) && passes(value.getDefiningOp()); })) {
    for (mlir::Value operand : op->getOperands())
      if (is_data(operand) && !mapping.contains(operand)) mapping.map(operand, narrow(operand));
    mlir::Value copy = b.clone(*op, mapping)->getResult(0);
    copy.setType(b.type(dtype, shape_of(copy)));
  }
  return mapping.contains(x) ? b(mapping.lookup(mlir::Value(x))) : narrow(x);
}

}  // namespace

bool is_narrow_factor(DType factor, DType sums) {
  if (size_of(factor) >= size_of(sums) || is_narrow_float(sums)) return false;
  return is_float(sums) ? is_narrow_float(factor) || factor == i8 || factor == u8
                        : is_integer(factor) && size_of(sums) == 4;
}

std::optional<DType> narrow_type_of(mlir::Value value) {
  const DType wide = dtype_of(value);
  std::optional<DType> narrow;
  llvm::SmallVector<Scalar> constants;
  bool fits = true;
  dependency_order(value, [&](mlir::Value part) {
    if (!fits || dtype_of(part) != wide) return false;
    mlir::Operation* op = part.getDefiningOp();
    if (has<trait::Movement>(op)) return true;
    if (const std::optional<Scalar> splat = splat_of(part)) {
      constants.push_back(*splat);
    } else {
      const DType source = llvm::isa_and_nonnull<CastOp>(op) ? dtype_of(op->getOperand(0)) : wide;
      fits = is_narrow_factor(source, wide) && narrow.value_or(source) == source;
      narrow = source;
    }
    return false;
  });
  if (!fits || !narrow) return std::nullopt;
  for (const Scalar constant : constants)
    if (constant.to(*narrow).bits(wide) != constant.bits(wide)) return std::nullopt;
  return narrow;
}

Expr unwidened(Expr x) {
  const std::optional<DType> narrow = narrow_type_of(x);
  return narrow ? retyped(x, *narrow, has<trait::Movement>) : x;
}

std::optional<DType> half_type_of(mlir::Operation* product) {
  DType half = dtype_of(product->getOperand(0)), other = dtype_of(product->getOperand(1));
  if (is_fp8(half) && is_fp8(other)) half = f16;
  if (!is_half(half)) std::swap(half, other);
  const bool fits =
      is_half(half) && (other == half || size_of(other) == 1) && dtype_of(product->getResult(0)) == f32;
  return fits ? std::optional(half) : std::nullopt;
}

void widen_factors(mlir::Operation* product) {
  Builder b(product);
  const DType sums = dtype_of(product->getResult(0));
  if (!has<trait::Attends>(product)) {
    for (mlir::OpOperand& factor : product->getOpOperands()) factor.set(cast(b(factor.get()), sums));
    return;
  }
  const Attention attention = Attention::of(product);
  for (auto [factor, scale] : llvm::zip(Attention::factors_of(product), attention.scales)) {
    const Expr wide = cast(b(factor->get()), sums);
    factor->set(scale == 1 ? wide : wide * scale);
  }
  product->removeAttr("scales");
}

Expr narrowed(Expr x, DType dtype) {
  // What is picked from a table is rounded afterwards.
  return retyped(x, dtype, [](mlir::Operation* op) {
    return has<trait::Movement>(op) && !llvm::isa<GatherOp, DynamicSliceOp>(op);
  });
}

}  // namespace weft::ir
