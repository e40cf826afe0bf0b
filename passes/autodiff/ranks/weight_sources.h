#pragma once

#include <llvm/ADT/SetVector.h>

#include "weft/ir/builder.h"
#include "weft/ir/module.h"

namespace weft::passes {

/// What a value is made of on this rank. There is nothing for the result of a collective, which is equal on
/// all ranks whatever led to it. Conditions are left out, because they are compared instead: a loss may come
/// from a loop that differs, and still decide a branch.
ir::Values local_sources(mlir::Value value);

/// All that reaches the trainable variables of a differentiated entry without passing a collective. That
/// includes what does so in the next run, through another variable such as a learning rate.
struct WeightSources {
  WeightSources(const ir::Module& module, ir::Function entry);

  /// Those of `values` that are reached from `origins`, by paths that do not go on from where `ends` holds.
  llvm::DenseSet<mlir::Value> reached_from(mlir::ValueRange origins,
                                           llvm::function_ref<bool(mlir::Value)> ends = nullptr) const;

  std::vector<ir::AssignOp> assigns;  ///< of the trainable variables, and of those others
  llvm::SetVector<mlir::Value> values;

 private:
  llvm::DenseMap<mlir::Value, ir::Values> users_;
};

}  // namespace weft::passes
