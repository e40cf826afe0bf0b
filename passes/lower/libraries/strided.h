#pragma once

#include <optional>

#include "weft/ir/library_call.h"

namespace weft::passes {

/// Matrices as BLAS reads them: in another value's elements, with their rows or their columns contiguous.
struct StridedMatrices {
  /// Looks through the ops that only rearrange. There is none unless they come to strides.
  static std::optional<StridedMatrices> of(mlir::Value matrices);

  /// A copy of those ops.
  ir::Expr rebuild(ir::Builder& b) const;

  mlir::Value source;
  /// The ops on the way, the last first.
  llvm::SmallVector<mlir::Operation*> ops;
  ir::LibraryCall::View view;  ///< [batches, rows, columns]
};

}  // namespace weft::passes
