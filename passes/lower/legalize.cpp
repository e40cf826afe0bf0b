#include "lower/counted_loop.h"
#include "weft/communicator.h"
#include "weft/ir/builder.h"
#include "weft/ir/decompose.h"
#include "weft/ir/narrow.h"

#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// The loop's state is the carries, and the stacked outputs as far as they are filled.
void lower_scan(ScanOp scan) {
  if (scan.getLength() == 0) return;  // it goes with the empty tensors
  Builder b(scan);
  const int64_t carries = scan.getCarries(), length = scan.getLength();
  Values results(scan.getInputs().take_front(carries));
  for (mlir::Value stacked : scan.getResults().drop_front(carries))
    results.push_back(b.value<BlankOp>(dtype_of(stacked), shape_of(stacked), {}));

  replace(scan, counted_loop(b, length, results, [&](Expr step, mlir::ValueRange current) {
            const Expr row = scan.getReverse() ? (length - 1) - step : step;
            Values arguments(current.take_front(carries));
            for (mlir::Value sequence : scan.getInputs().drop_front(carries))
              arguments.push_back(
                  reshape(dynamic_slice(b(sequence), row, 0, 1), shape_of(sequence).drop_front()));
            mlir::IRMapping mapping;
            Values next = b.copy_body(scan.getBody(), arguments, mapping);
            for (auto [value, stacked] : llvm::drop_begin(llvm::zip(next, current), carries))
              value =
                  dynamic_update(b(stacked), row, reshape(b(value), with_extent(shape_of(stacked), 0, 1)), 0);
            return next;
          }));
}

void accumulate_in_f32(mlir::Operation* op) {
  auto scatter = llvm::dyn_cast<ScatterOp>(op);
  const bool is_product = llvm::isa<MatmulOp>(op) || has<trait::Convolves>(op);
  if (!is_product && !llvm::isa<ReduceOp, RecurrenceOp>(op) && !(scatter && scatter.getAdd())) return;
  mlir::Value result = op->getResult(0);
  const DType narrow = dtype_of(result);
  if (!is_narrow_float(narrow)) return;
  Builder b(op);
  if (!is_product)
    for (mlir::OpOperand& operand : op->getOpOperands()) operand.set(widen(b(operand.get())));
  result.setType(b.type(f32, shape_of(result)));
  b.setInsertionPointAfter(op);
  const Expr rounded = cast(b(result), narrow);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

/// Transports combine only elements of 32 and 64 bits, but NCCL also adds those of f16 and bf16.
void widen_for_transport(AllReduceOp op, const Target& target) {
  const DType narrow = dtype_of(op.getResult(0)), wide = is_float(narrow) ? f32 : i32;
  if (Communicator::can_reduce(narrow)) return;
  if (target.level == "cuda" && is_half(narrow) && op.getKind() == Reduction::sum) return;
  Builder b(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) operand.set(cast(b(operand.get()), wide));
  b.setInsertionPointAfter(op);
  for (mlir::Value result : op.getResults()) {
    result.setType(b.type(wide, shape_of(result)));
    const Expr rounded = cast(b(result), narrow);
    result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
  }
}

/// Whether it is a matmul's result, but for a bias and a few casts and reshapes.
bool follows_matmul(mlir::Value value, int most_ops = 8) {
  mlir::Operation* op = value.getDefiningOp();
  if (most_ops == 0 || !llvm::isa_and_nonnull<AddOp, CastOp, ReshapeOp>(op))
    return llvm::isa_and_nonnull<MatmulOp>(op);
  return llvm::any_of(op->getOperands(),
                      [&](mlir::Value operand) { return follows_matmul(operand, most_ops - 1); });
}

}  // namespace

void number_checks(Function function) {
  int64_t next = 0;
  function.walk([&](CheckOp check) { check.setNumber(next++); });
}

void legalize(Module& module, const Target& target) {
  module.op().walk(number_checks);
  decompose(module.op(), [&](mlir::Operation* op) {
    // It may yet be a library's epilogue.
    if (llvm::isa<GeluTanhOp>(op))
      return !target.has_blas_lt || !op->getOperand(0).hasOneUse() || is_empty(op->getOperand(0)) ||
             !follows_matmul(op->getOperand(0));
    const bool stays =
        has<trait::Attends>(op) || llvm::isa<TreeEnsembleOp, DequantizeOp, DequantizeBlocksOp>(op);
    return !stays || llvm::any_of(op->getOperands(), is_empty);
  });
  module.op().walk(lower_scan);
  remove_empty_tensors(module);
  module.op().walk([&](AllReduceOp op) { widen_for_transport(op, target); });
  module.op().walk(accumulate_in_f32);
}

}  // namespace weft::passes
