#include "invariants.h"
#include "packing.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether a value is read from an order in memory that has been chosen for it.
bool is_laid_out(mlir::Value value) {
  while (has<trait::Movement>(value.getDefiningOp())) value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp<BarrierOp>() != nullptr;
}

/// Packs the right operand if it is a weight. A narrow weight stays narrow.
bool pack_weight(MatmulOp op, const Invariants& invariants) {
  Builder builder(op);
  const Expr weight = narrow_source(builder(op.getRhs()));
  if (!invariants.is_compact(weight) || is_laid_out(weight)) return false;
  builder.setInsertionPointAfterValue(weight);
  op.getRhsMutable().set(cast(packed(weight), dtype_of(op)));
  return true;
}

/// Whether neighbours along the contraction are neighbours in memory, in a right operand.
bool is_stored_by_columns(mlir::Value rhs) {
  auto view = rhs.getDefiningOp<TransposeOp>();
  return view && view.getPermutation().drop_back().back() == std::ssize(shape_of(rhs)) - 1;
}

/// For a matmul with one row or one column: a dot product for each row of `matrix`.
void replace_by_dots(MatmulOp op, Expr matrix, Expr vector) {
  const Expr row = reshape(vector, with_extent(matrix.shape(), matrix.rank() - 2, 1));
  op.replaceAllUsesWith(reshape(
      reduce(Reduction::sum, matrix * broadcast(row, matrix.shape()), matrix.rank() - 1), shape_of(op)));
  op.erase();
}

}  // namespace

void lay_out_matmuls(Module& module, bool pack_weights, Processor processor) {
  const bool is_gpu = processor == Processor::gpu;
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    std::vector<MatmulOp> with_one_column, with_one_row;
    entry.walk([&](MatmulOp op) {
      if (shape_of(op).back() == 1) return with_one_column.push_back(op);
      if (pack_weights && !is_gpu && !invariants.contains(op) && pack_weight(op, invariants)) return;
      if (shape_of(op).drop_back().back() == 1 && (is_gpu || is_stored_by_columns(op.getRhs())))
        with_one_row.push_back(op);
    });
    for (MatmulOp op : with_one_column) {
      Builder b(op);
      replace_by_dots(op, b(op.getLhs()), b(op.getRhs()));
    }
    for (MatmulOp op : with_one_row) {
      Builder b(op);
      replace_by_dots(op, transpose(b(op.getRhs())), b(op.getLhs()));
    }
  }
}

}  // namespace weft::passes
