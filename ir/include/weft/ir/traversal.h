#pragma once

#include <vector>

#include "weft/ir/ops.h"

namespace weft::ir {

/// The ops that `values` depend on, each after its own dependencies. The search passes only through values
/// that `follow` accepts. It does not recurse, so a chain may be of any length.
std::vector<mlir::Operation*> dependency_order(mlir::ValueRange values,
                                               llvm::function_ref<bool(mlir::Value)> follow);

/// The ops in `root`'s bodies at any depth, as they are written.
std::vector<mlir::Operation*> ops_within(mlir::Operation* root);

/// A key that is equal for blocks of one context that compute `results` alike, whatever their locations. The
/// bodies of the block's ops use nothing from outside.
std::string structure_of(mlir::Block& block, mlir::ValueRange results);

}  // namespace weft::ir
