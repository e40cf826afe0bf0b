#include "invariants.h"
#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// A panel is one cache line wide at every x86 level, so all entries and levels share one packed weight.
constexpr int64_t panel_bytes = 64;

/// The same matrix, stored as [columns / width, depth, width]. Packing and unpacking are plain movement, on
/// the two sides of a barrier: the first moves to a prepare program, and the second cancels in the kernel's
/// indices.
Expr packed(Expr matrix) {
  const auto [batch, depth, columns] = split_at(matrix.shape(), matrix.rank() - 2);
  const int64_t width = panel_bytes / size_of(compute_type(matrix.dtype())),
                panels = llvm::divideCeil(columns, width);
  const Expr padded = pad(reshape(matrix, {batch, depth, columns}), 2, 0, panels * width - columns);
  const Expr stored = transpose(reshape(padded, {batch, depth, panels, width}), {0, 2, 1, 3});
  const Expr loaded = matrix.builder().value<BarrierOp>(stored.dtype(), stored.shape(), stored);
  return reshape(slice(reshape(transpose(loaded, {0, 2, 1, 3}), padded.shape()), 2, 0, columns),
                 matrix.shape());
}

/// Packs the right operand if it is a weight. A narrow weight stays narrow.
bool pack_weight(MatmulOp op, const Invariants& invariants) {
  mlir::Value weight = op.getRhs();
  if (auto widened = weight.getDefiningOp<CastOp>(); widened && is_narrow_float(dtype_of(widened.getInput())))
    weight = widened.getInput();
  if (!invariants.is_compact(weight)) return false;
  Builder builder(op);
  builder.setInsertionPointAfterValue(weight);
  op.getRhsMutable().set(cast(packed(builder(weight)), dtype_of(op)));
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

void lay_out_matmuls(Module& module, bool pack_weights) {
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    std::vector<MatmulOp> with_one_column, with_one_row;
    entry.walk([&](MatmulOp op) {
      if (shape_of(op).back() == 1) return with_one_column.push_back(op);
      if (pack_weights && !invariants.contains(op) && pack_weight(op, invariants)) return;
      if (shape_of(op).drop_back().back() == 1 && is_stored_by_columns(op.getRhs()))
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
