#pragma once

#include <optional>

#include "fusion/groups.h"
#include "graph/padding.h"
#include "weft/ir/size_analysis.h"

namespace weft::passes {

/// Gives the kernels of a function the limits past which they may skip their work.
class Skipping {
 public:
  /// Takes the marks of padding out of the function, marks its masks, and keeps each length in memory.
  Skipping(const ir::Module& module, ir::Function function, const ir::Target& target);

  /// Of a group's kernel, with lengths that are computed before it. `is_done` says whether an op of the
  /// group's block is.
  ir::KernelLimits limits_for(const Group& group, llvm::function_ref<bool(mlir::Operation*)> is_done) const;
  /// Writes them into the kernel, whose operands they are among, with the share of the work that they leave.
  void attach(const ir::KernelLimits& limits, const Group& group, ir::KernelOp kernel) const;
  /// Once all kernels are made.
  void finish();

 private:
  PaddingAnalysis padding_;
  /// For each length, the barrier that stands for it while its own op is replaced.
  llvm::MapVector<mlir::Value, ir::BarrierOp> holders_;
  llvm::DenseMap<mlir::Value, std::string> formulas_;    // by those results
  llvm::DenseMap<mlir::Operation*, ir::Limits> depths_;  // of matmuls, and the keys of attention
};

}  // namespace weft::passes
