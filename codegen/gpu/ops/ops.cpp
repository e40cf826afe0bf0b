#include "gpu/ops/ops.h"

#include <mlir/Dialect/MemRef/IR/MemRef.h>

#include "weft/ir/target.h"

// Generated from ops.td.
#include <gpu_dialect.cpp.inc>
#define GET_OP_CLASSES
#include <gpu_ops.cpp.inc>

namespace weft::codegen::gpu::ops {
namespace {

bool is_shared(mlir::Value buffer) { return buffer.getDefiningOp<mlir::memref::ViewOp>() != nullptr; }

unsigned element_bits(mlir::Value buffer) {
  return llvm::cast<mlir::MemRefType>(buffer.getType()).getElementTypeBitWidth();
}

}  // namespace

void GpuDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include <gpu_ops.cpp.inc>
      >();
}

mlir::LogicalResult CpAsyncOp::verify() {
  if (!llvm::isa<mlir::BlockArgument>(getFrom()) || !is_shared(getTo()))
    return emitOpError("copies from an operand of the kernel to shared memory");
  if (element_bits(getFrom()) != element_bits(getTo()))
    return emitOpError("cannot change the width of elements");
  return mlir::success();
}

mlir::LogicalResult LdmatrixOp::verify() {
  if (!is_shared(getBuffer())) return emitOpError("reads shared memory");
  if (getTransposed() && element_bits(getBuffer()) != 16)
    return emitOpError("transposes only elements of 16 bits");
  return mlir::success();
}

mlir::LogicalResult MmaOp::verify() {
  const ir::MmaShape* shape = ir::MmaShape::named(getInstruction());
  if (shape == nullptr) return emitOpError("has no instruction ") << getInstruction();
  if ((getUnsignedA() || getUnsignedB()) && shape->factors != i8)
    return emitOpError("has a sign only for bytes");
  mlir::Builder b(getContext());
  const mlir::Type word = b.getI32Type(), sum = shape->sums == f64   ? b.getF64Type()
                                                : shape->sums == f32 ? b.getF32Type()
                                                                     : word;
  llvm::SmallVector<mlir::Type> registers(shape->left_registers() + shape->right_registers(),
                                          shape->factors == f64 ? sum : word);
  const llvm::SmallVector<mlir::Type> sums(shape->sum_registers(), sum);
  registers.append(sums);
  if (llvm::equal(getOperandTypes(), registers) && llvm::equal(getResultTypes(), sums))
    return mlir::success();
  return emitOpError("takes (") << registers << ") and gives (" << sums << ")";
}

}  // namespace weft::codegen::gpu::ops
