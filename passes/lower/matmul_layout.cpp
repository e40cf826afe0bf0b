#include <llvm/ADT/StringSet.h>

#include "graph/invariants.h"
#include "lower/packing.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether a weight, or the codes that it is decoded from, is packed already.
bool is_packed(mlir::Value value, const Invariants& invariants) {
  while (has<trait::Movement>(value.getDefiningOp()) || is_decoding(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp<PackOp>() && invariants.contains(value);
}

/// Whether each step of a loop reads all of the same matrix, which is in memory, in this or another order.
bool is_read_by_each_step(mlir::Value matrix, MatmulOp op) {
  // Packing costs about as much as it saves in two steps.
  constexpr int64_t min_trips = 3;
  auto loop = llvm::dyn_cast<WhileOp>(op->getParentOp());
  if (!loop || matrix.getParentRegion() == &loop.getBody() ||
      (loop.getTrips() > 0 && loop.getTrips() < min_trips))
    return false;
  while (llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp>(matrix.getDefiningOp()))
    matrix = matrix.getDefiningOp()->getOperand(0);
  mlir::Operation* source = matrix.getDefiningOp();
  return !llvm::isa_and_nonnull<BroadcastOp, WindowOp, ConstantOp>(source) && !has<trait::Forwards>(source) &&
         !is_decoding(source);
}

/// The matrices that have been packed before a loop, by the loop and the matrix.
using PackedForLoops = llvm::DenseMap<std::pair<mlir::Operation*, mlir::Value>, mlir::Value>;

/// Packs the right operand if it is a weight, and returns whether it is. A narrow weight stays narrow.
bool pack_weight(MatmulOp op, const Invariants& invariants, PackedForLoops& for_loops) {
  Builder builder(op);
  const Expr weight = builder(op.getRhs());
  if (is_packed(weight, invariants)) return true;
  if (is_decoding(op.getRhs().getDefiningOp())) return false;
  if (invariants.is_compact(weight)) {
    builder.setInsertionPointAfterValue(weight);
    op.getRhsMutable().set(packed(weight));
    return true;
  }
  // Where padding adds more than a quarter, the copy costs more to read than the original.
  const int64_t columns = weight.shape().back();
  if (invariants.contains(weight) || !is_read_by_each_step(weight, op) ||
      4 * static_cast<int64_t>(llvm::alignTo(columns, panel_width(weight.dtype()))) > 5 * columns)
    return false;
  builder.setInsertionPoint(op->getParentOp());
  mlir::Value& copy = for_loops[{op->getParentOp(), weight}];
  if (!copy) copy = packed(weight);
  op.getRhsMutable().set(copy);
  return true;
}

/// The variable whose transpose is the right operand, if there is one.
ReadOp transposed_variable(MatmulOp op) {
  auto view = op.getRhs().getDefiningOp<TransposeOp>();
  return view && shape_of(view).size() == 2 ? view.getInput().getDefiningOp<ReadOp>() : nullptr;
}

/// Lets an embedding that is also a matmul's weight be gathered from the panels, so that it is kept once.
void share_panels(Module& module) {
  llvm::StringSet<> weights;
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    entry.walk([&](MatmulOp op) {
      if (ReadOp read = transposed_variable(op);
          read && invariants.contains(read) && !invariants.contains(op) && shape_of(op).back() > 1)
        weights.insert(read.getVariable());
    });
  }
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    entry.walk([&](GatherOp op) {
      auto read = op.getInput().getDefiningOp<ReadOp>();
      if (!read || !weights.contains(read.getVariable()) || !invariants.contains(read)) return;
      Builder b(op);
      b.setInsertionPointAfter(read);
      op.getInputMutable().set(transpose(packed(transpose(b(read)))));
    });
  }
}

/// Whether neighbours along the contraction are neighbours in memory, in a right operand.
bool is_stored_by_columns(mlir::Value rhs) {
  auto view = rhs.getDefiningOp<TransposeOp>();
  return view && view.getPermutation().drop_back().back() == std::ssize(shape_of(rhs)) - 1;
}

/// Tensor cores take bytes only along the depth, so such a weight is stored that way.
void transpose_byte_weight(MatmulOp op, const Invariants& invariants) {
  const mlir::Value weight = op.getRhs();
  if (dtype_of(op) != i32 || size_of(dtype_of(weight)) != 1 || !invariants.is_compact(weight) ||
      invariants.contains(op) || is_stored_by_columns(weight))
    return;
  Builder b(op);
  b.setInsertionPointAfterValue(weight);
  op.getRhsMutable().set(transpose(apply<PackOp>(transpose(b(weight)))));
}

/// For a matmul with one row or one column: a dot product for each row of `matrix`.
void replace_by_dots(MatmulOp op, Expr matrix, Expr vector) {
  if (matrix.dtype() != dtype_of(op)) {
    matrix = cast(matrix, dtype_of(op));
    matrix.getDefiningOp()->setAttr(decoding_marker, matrix.builder().getUnitAttr());
  }
  vector = cast(vector, dtype_of(op));
  const Expr row = reshape(vector, with_extent(matrix.shape(), matrix.rank() - 2, 1));
  op.replaceAllUsesWith(reshape(
      reduce(Reduction::sum, matrix * broadcast(row, matrix.shape()), matrix.rank() - 1), shape_of(op)));
  op.erase();
}

}  // namespace

void lay_out_matmuls(Module& module, const Target& target, bool pack_weights) {
  const bool is_gpu = target.is_gpu();
  if (pack_weights && !is_gpu) share_panels(module);
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    std::vector<MatmulOp> with_one_column, with_one_row;
    PackedForLoops for_loops;
    entry.walk([&](MatmulOp op) {
      if (shape_of(op).back() == 1) return with_one_column.push_back(op);
      if (pack_weights && !is_gpu && !invariants.contains(op) && pack_weight(op, invariants, for_loops))
        return;
      if (pack_weights && target.has_tensor_cores) transpose_byte_weight(op, invariants);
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
