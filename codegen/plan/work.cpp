#include "plan/work.h"

#include "weft/ir/attention.h"
#include "weft/ir/winograd.h"

namespace weft::codegen {

using namespace ir;

namespace {

/// Any function of a float counts as one operation. Of integers, only a matmul's products and sums count.
double flops_of(mlir::Operation* op) {
  if (op->getNumResults() == 0 || op->getNumOperands() == 0) return 0;
  const double results = size_of(op->getResult(0));
  if (llvm::isa<MatmulOp, BlockMatmulOp>(op)) return 2 * results * shape_of(op->getOperand(0)).back();
  if (!is_float(dtype_of(op->getResult(0)))) return 0;
  if (llvm::isa<WinogradOp, WinogradGradientOp>(op)) {
    const WinogradSizes s(op);
    return 2.0 * s.tiles() * s.points() * s.inputs * s.outputs;
  }
  if (llvm::isa<ReduceOp>(op)) return size_of(op->getOperand(0));
  if (!has<trait::Attends>(op)) return has<trait::Pointwise>(op) ? results : 0;
  const Attention a = Attention::of(op);
  const double depth = shape_of(a.key).back(), width = shape_of(a.value).back();
  return 2.0 * size_of(a.bias) * (llvm::isa<AttentionOp>(op) ? depth + width : 3 * depth + 2 * width);
}

/// Of an operand: what a movement op passes on, or what the users of a cast read.
double elements_read(mlir::Operation* user, mlir::Value operand) {
  if (has<trait::Movement>(user)) return size_of(user->getResult(0));
  if (!llvm::isa<CastOp>(user)) return size_of(operand);
  double elements = 0;
  for (mlir::Operation* next : user->getUsers()) elements += elements_read(next, operand);
  return elements;
}

/// An input that is only picked from or updated is not read whole.
double bytes_read(mlir::Value input) {
  double elements = 0;
  for (mlir::Operation* user : input.getUsers())
    if (!has<trait::Update>(user) || user->getOperand(0) != input) elements += elements_read(user, input);
  return std::min<double>(elements, size_of(input)) * size_of(dtype_of(input));
}

}  // namespace

void describe_work(const KernelView& view, artifact::Launch& launch) {
  mlir::Block& body = view.op->getRegion(0).front();
  launch.source = describe(view.op->getLoc()) + (is_backward(view.op->getLoc()) ? ", backward" : "");
  for (mlir::Operation& op : body) launch.flops += flops_of(&op);
  for (mlir::Value input : body.getArguments()) launch.bytes += bytes_read(input);
  for (mlir::Value result : body.getTerminator()->getOperands())
    launch.bytes +=
        type_of(has<trait::Update>(result.getDefiningOp()) ? result.getDefiningOp()->getOperand(2) : result)
            .bytes();
}

}  // namespace weft::codegen
