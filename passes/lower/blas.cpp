#include "lower/decoded.h"
#include "lower/epilogue_work.h"
#include "weft/ir/builder.h"
#include "weft/ir/epilogue.h"
#include "weft/ir/narrow.h"
#include "weft/ir/strided.h"
#include "weft/ir/traversal.h"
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
mlir::Value in_memory(Builder& b, mlir::Value operand, DType dtype) {
  const std::optional<StridedMatrices> strided = StridedMatrices::of(operand, is_half(dtype));
  if (!strided || dtype_of(strided->source) != dtype)
    return widen(stored(is_half(dtype) ? narrowed(b(operand), dtype) : b(operand)));
  mlir::Operation* source = strided->source.getDefiningOp();
  if (!is_inlinable(source)) return operand;
  mlir::IRMapping mapping;
  mapping.map(strided->source, stored(b(strided->source)));
  for (mlir::Operation* view : llvm::reverse(strided->views)) b.clone(*view, mapping);
  return mapping.lookup(operand);
}

/// Whether a generated kernel on tensor cores saves one that a library would need, before it or after it.
bool is_better_fused(MatmulOp op, DType half, const Target& target) {
  const auto [batches, rows, depth] = split_at(shape_of(op.getLhs()), std::ssize(shape_of(op)) - 2);
  const bool needs_copy =
      llvm::any_of(op.getOperands(), [](mlir::Value factor) { return !StridedMatrices::of(factor, true); });
  // A deep product with few tiles needs the library's way of cutting its depth.
  if (depth > 4 * std::max(rows, shape_of(op).back())) return false;
  const mlir::Value last =
      target.has_blas_lt ? Epilogue::of(op, half, target.allows_tf32).result : op.getResult();
  return needs_copy || has_epilogue_work(op, last);
}

/// The type in which the library reads both factors, unless the matmul is not for a library.
std::optional<DType> factor_type(MatmulOp op, const Target& target, const Invariants& invariants) {
  if (!is_float(dtype_of(op)) || op->getParentOfType<LibraryOp>() ||
      llvm::any_of(op.getOperands(), is_of_convolution))
    return std::nullopt;
  const std::optional<DType> half = half_type_of(op.getLhs(), op.getRhs());
  if (half && target.fuses_epilogues && is_better_fused(op, *half, target)) return std::nullopt;
  const auto is_stored_so = [&](mlir::Value factor) {
    const std::optional<StridedMatrices> strided = StridedMatrices::of(factor, true);
    return half && is_widened(factor, *half) && !(strided && is_decoded_weight(strided->source, invariants));
  };
  if (llvm::all_of(op.getOperands(), is_stored_so) &&
      (half != bf16 || (target.has_blas_lt && suits_blas_lt(op))))
    return half;
  if (llvm::any_of(op.getOperands(),
                   [&](mlir::Value factor) { return is_decoded_weight(factor, invariants); }))
    return std::nullopt;
  return dtype_of(op);
}

void isolate(MatmulOp op, DType factors, const Target& target) {
  const Epilogue epilogue = target.has_blas_lt && suits_blas_lt(op)
                                ? Epilogue::of(op, factors, target.allows_tf32)
                                : Epilogue{op.getResult()};
  mlir::Value last = epilogue.result;
  Builder b(last.getDefiningOp());
  mlir::Value bias = epilogue.bias;
  if (bias && is_inlinable(bias.getDefiningOp())) bias = stored(b(bias));

  b.setLoc(op.getLoc());
  const Expr left = b(in_memory(b, op.getLhs(), factors));
  Expr y = matmul(left, b(in_memory(b, op.getRhs(), factors)));
  if (epilogue.is_narrow) y = cast(y, factors);
  if (bias) y = y + broadcast(reshape(b(bias), y.shape().back()), y.shape());
  b.setLoc(last.getLoc());
  last.replaceAllUsesWith(reshape(stored(epilogue.has_gelu ? spelled_gelu(y) : y), shape_of(last)));
}

}  // namespace

void isolate_matmuls(Module& module, const Target& target) {
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    std::vector<std::pair<MatmulOp, DType>> chosen;
    entry.walk([&](MatmulOp op) {
      if (const std::optional<DType> factors = factor_type(op, target, invariants))
        chosen.emplace_back(op, *factors);
    });
    for (auto [op, factors] : chosen) isolate(op, factors, target);
  }
  remove_dead_code(module);
}

}  // namespace weft::passes
