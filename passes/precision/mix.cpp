#include "packing.h"
#include "precision/overflow.h"
#include "precision/views.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

// Fewer queries do not fill a tensor core, and their keys are likely a cache that rounding would copy.
constexpr int64_t min_queries = 16;

/// Whether the op passes on about all elements of its operands.
bool rearranges(mlir::Operation* op) {
  return has<trait::Movement>(op) && !llvm::isa<GatherOp, DynamicSliceOp>(op);
}

/// Rounds before any movement, so that one narrow copy serves a value, its transpose and its windows.
Expr narrowed(Expr x, DType dtype) {
  Builder& b = x.builder();
  mlir::IRMapping mapping;
  for (mlir::Operation* op :
       dependency_order(x, [](mlir::Value value) { return rearranges(value.getDefiningOp()); })) {
    for (mlir::Value operand : op->getOperands())
      if (!mapping.contains(operand)) mapping.map(operand, cast(b(operand), dtype));
    mlir::Value copy = b.clone(*op, mapping)->getResult(0);
    copy.setType(b.type(dtype, shape_of(copy)));
  }
  return cast(b(mapping.lookupOrDefault(mlir::Value(x))), dtype);
}

void round(mlir::OpOperand& operand, DType dtype, Rounded& rounded) {
  Builder b(operand.getOwner());
  const Views views(operand.get());
  const Expr source = b(views.source);
  if (dtype_of(operand.get()) != f32 || views.dequantize() || narrow_source(source) != source) return;
  note_variables(operand.get(), rounded);
  operand.set(cast(narrowed(b(operand.get()), dtype), f32));
}

}  // namespace

Rounded mix_precision(Module& module, DType dtype, Processor processor) {
  Rounded rounded;
  for (mlir::Operation* op : ops_within(module.op())) {
    if (llvm::isa<MatmulOp>(op))
      for (mlir::OpOperand& operand : op->getOpOperands()) round(operand, dtype, rounded);
    if (!has<trait::Attends>(op) || processor != Processor::gpu ||
        shape_of(op->getOperand(0)).drop_back().back() < min_queries)
      continue;
    for (mlir::OpOperand& operand : op->getOpOperands().take_front(3)) round(operand, dtype, rounded);
    if (auto gradient = llvm::dyn_cast<AttentionGradientOp>(op))
      round(gradient.getCotangentMutable(), dtype, rounded);
  }
  return rounded;
}

}  // namespace weft::passes
