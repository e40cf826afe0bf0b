#pragma once

#include <optional>

#include "weft/ir/ops.h"

namespace weft::ir {

/// A sum that takes a matrix in pieces of rows, and adds up the columns of each. On a GPU it can join the
/// kernel that reduces the matrix's rows, whose blocks then take a piece each.
struct ColumnSum {
  /// None unless a block's threads have registers for a row of such sums.
  static std::optional<ColumnSum> of(mlir::Operation* op) {
    auto reduce = llvm::dyn_cast<ReduceOp>(op);
    if (!reduce || reduce.getKind() != Reduction::sum || reduce.getAxes().empty()) return std::nullopt;
    const Extents shape = shape_of(reduce.getInput()), axes = reduce.getAxes();
    const ColumnSum sum{element_count(shape.take_front(axes.front())), reduced_size(shape, axes),
                        element_count(shape.drop_front(axes.back() + 1))};
    const bool fits = sum.pieces * sum.piece * sum.columns == element_count(shape) && sum.columns >= 64 &&
                      sum.columns <= 4096 && sum.columns % 4 == 0;
    return fits ? std::optional(sum) : std::nullopt;
  }

  int64_t pieces, piece, columns;
};

/// The attribute of such a sum in a kernel of rows.
inline constexpr llvm::StringLiteral column_sum_marker = "weft.column_sum";

}  // namespace weft::ir
