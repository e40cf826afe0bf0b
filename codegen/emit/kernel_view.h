#pragma once

#include <vector>

#include "emit/elements.h"
#include "weft/ir/limits.h"

namespace weft::codegen {

/// What schedules and the memory planner ask of a `weft.kernel`.
struct KernelView {
  explicit KernelView(ir::KernelOp kernel);

  /// Where a value of the kernel is computed, in a row and a column of the domain.
  ir::Access at(mlir::Value value, const Index& row, const Index& column) const {
    return {value, domain.position(ir::size_of(value), row, column)};
  }
  /// Whether a value has one element for each row of the domain, not for each row and column.
  bool is_per_row(mlir::Value value) const {
    return ir::size_of(value) == domain.rows() && !is_column_sum(value);
  }
  bool is_per_column(mlir::Value value) const { return !is_per_row(value) && !is_column_sum(value); }
  bool is_column_sum(mlir::Value value) const {
    return llvm::is_contained(column_sums, value.getDefiningOp());
  }
  /// The operand whose elements the result of an update starts from.
  unsigned base_of(unsigned result) const;

  /// The reductions of each pass over a row: as many passes as they, and the outputs for each column, depend
  /// on one another.
  std::vector<std::vector<ir::ReduceOp>> passes() const;

  /// Whether a result may be written over an input: the kernel reads each element of the input only just
  /// before it writes that element of the result.
  bool may_overwrite(unsigned input, unsigned result) const;

  /// Stores the results and runs the checks that `wanted` accepts, for the elements in hand. Every load comes
  /// before every store.
  void emit_outputs(KernelBuilder& builder, Elements& elements, const Index& row, const Index& column,
                    int lanes, llvm::function_ref<bool(mlir::Value)> wanted = nullptr) const;

  ir::KernelOp op;
  ir::Domain domain;
  ir::KernelLimits limits;
  /// The ops that cannot be inlined: any number of reductions, or one op of another kind.
  std::vector<mlir::Operation*> dominant;
  // Only on a GPU.
  std::vector<mlir::Operation*> column_sums;  ///< as in ir/column_sum.h
  /// Small kernels within this one, which each block runs first, into shared memory.
  std::vector<ir::KernelOp> prologues;

  std::vector<ir::CheckOp> checks;
  /// The yielded values, then the checks' conditions.
  std::vector<mlir::Value> outputs;
};

/// The elements that an op with the trait `Update` writes, in rows along which their order matters.
ir::Domain domain_of_update(mlir::Operation* op);

}  // namespace weft::codegen
