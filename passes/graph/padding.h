#pragma once

// Which elements of a graph's values nothing needs. Padding starts at the marks of ir/bounds.h and spreads
// forward until a mask replaces it. What only masks and padding would be computed from is not needed either.

#include "weft/ir/limits.h"
#include "weft/ir/module.h"

namespace weft::passes {

class PaddingAnalysis {
 public:
  explicit PaddingAnalysis(ir::Function function);

  /// Past any of these limits the value may hold anything.
  ir::Limits unneeded(mlir::Value value) const { return unneeded_.lookup(value); }
  /// Past any of these a condition is false.
  ir::Limits false_past(mlir::Value condition) const { return false_past_.lookup(condition); }
  /// Past any of these a mask has made zeros.
  ir::Limits zero_past(mlir::Value value) const;
  /// Bools in the shape of a value that are true where it is needed, or null if all of it may be.
  ir::Expr is_needed(ir::Expr value) const;

 private:
  void find_condition(mlir::Operation* op);
  ir::Limits spread_to(mlir::OpResult result) const;
  ir::Limits spared_by(mlir::OpOperand& use) const;

  llvm::DenseMap<mlir::Value, ir::Limits> false_past_, unneeded_;
};

/// The limits of an operand that the op passes on to a result, as they lie there.
ir::Limits carried(const ir::Limits& limits, mlir::OpOperand& from, mlir::OpResult to);
/// Those that both have.
ir::Limits common(ir::Limits a, const ir::Limits& b);

}  // namespace weft::passes
