#pragma once

#include <llvm/ADT/DenseMap.h>

#include "weft/ir/ops.h"

namespace weft::passes {

/// The values of an entry that depend only on constants and on variables that it does not assign.
class Invariants {
 public:
  explicit Invariants(ir::Function entry);

  bool contains(mlir::Value value) const { return values_.contains(value); }

  /// Whether an invariant value depends on a variable.
  bool has_source(mlir::Value value) const { return values_.at(value).source_bytes > 0; }

  /// Whether an invariant value is data that takes no more memory than the variables that it comes from.
  bool is_compact(mlir::Value value) const;

  /// Whether keeping an invariant value between runs saves work, at a fair price in memory.
  bool is_worth_keeping(mlir::Value value) const;

 private:
  struct Origin {
    size_t source_bytes = 0;  ///< of the variables that it reads
    bool is_costly = false;
  };
  llvm::DenseMap<mlir::Value, Origin> values_;
};

}  // namespace weft::passes
