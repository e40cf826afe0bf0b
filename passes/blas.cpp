#include "decoded.h"
#include "weft/ir/builder.h"
#include "weft/ir/epilogue.h"
#include "weft/ir/strided.h"
#include "weft/ir/traversal.h"
#include "weft/passes/libraries.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether it is the windows of an image or a packed filter, which only a generated kernel reads without a
/// copy.
bool is_of_convolution(mlir::Value operand) {
  bool found = false;
  dependency_order(operand, [&](mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    found |= llvm::isa_and_nonnull<WindowOp>(op) ||
             (llvm::isa_and_nonnull<BarrierOp>(op) && !StridedMatrices::of(operand, true));
    return !found && (has<trait::Movement>(op) || llvm::isa_and_nonnull<CastOp>(op));
  });
  return found;
}

/// The same elements, as strides over memory.
mlir::Value in_memory(Builder& b, mlir::Value operand, bool may_be_narrow) {
  const std::optional<StridedMatrices> strided = StridedMatrices::of(operand, may_be_narrow);
  if (!strided) return stored(b(operand));
  mlir::Operation* source = strided->source.getDefiningOp();
  if (!is_inlinable(source)) return operand;
  mlir::IRMapping mapping;
  mapping.map(strided->source, stored(b(strided->source)));
  for (mlir::Operation* view : llvm::reverse(strided->views)) b.clone(*view, mapping);
  return mapping.lookup(operand);
}

/// The type in which the library reads both factors, unless the matmul is not for a library.
std::optional<DType> factor_type(MatmulOp op, bool has_lt, const Invariants& invariants) {
  if (!is_float(dtype_of(op)) || op->getParentOfType<LibraryOp>() ||
      llvm::any_of(op.getOperands(), is_of_convolution))
    return std::nullopt;
  std::array<mlir::Value, 2> factors{op.getLhs(), op.getRhs()};
  const auto lhs = StridedMatrices::of(op.getLhs(), true), rhs = StridedMatrices::of(op.getRhs(), true);
  if (lhs && rhs && dtype_of(lhs->source) == dtype_of(rhs->source) &&
      (dtype_of(lhs->source) != bf16 || (has_lt && suits_blas_lt(op))))
    factors = {lhs->source, rhs->source};
  if (llvm::any_of(factors, [&](mlir::Value factor) { return is_decoded_weight(factor, invariants); }))
    return std::nullopt;
  return dtype_of(factors[0]);
}

void isolate(MatmulOp op, DType factors, bool has_lt, bool allows_tf32) {
  const Epilogue epilogue =
      has_lt && suits_blas_lt(op) ? Epilogue::of(op, factors, allows_tf32) : Epilogue{op.getResult()};
  mlir::Value last = epilogue.result;
  Builder b(last.getDefiningOp());
  mlir::Value bias = epilogue.bias;
  if (bias && is_inlinable(bias.getDefiningOp())) bias = stored(b(bias));

  b.setLoc(op.getLoc());
  const Expr left = b(in_memory(b, op.getLhs(), is_narrow_float(factors)));
  Expr y = matmul(left, b(in_memory(b, op.getRhs(), is_narrow_float(factors))));
  if (epilogue.is_narrow) y = cast(y, factors);
  if (bias) y = y + broadcast(reshape(b(bias), y.shape().back()), y.shape());
  b.setLoc(last.getLoc());
  last.replaceAllUsesWith(reshape(stored(epilogue.has_gelu ? spelled_gelu(y) : y), shape_of(last)));
}

void isolate_all(Module& module, bool has_lt, bool allows_tf32) {
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    std::vector<std::pair<MatmulOp, DType>> chosen;
    entry.walk([&](MatmulOp op) {
      if (const std::optional<DType> factors = factor_type(op, has_lt, invariants))
        chosen.emplace_back(op, *factors);
    });
    for (auto [op, factors] : chosen) isolate(op, factors, has_lt, allows_tf32);
  }
  remove_dead_code(module);
}

}  // namespace

void isolate_matmuls(Module& module) { isolate_all(module, /*has_lt=*/false, /*allows_tf32=*/false); }
void isolate_matmuls_with_epilogues(Module& module, bool allows_tf32) {
  isolate_all(module, /*has_lt=*/true, allows_tf32);
}

}  // namespace weft::passes
