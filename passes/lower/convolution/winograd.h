#pragma once

#include <map>

#include "lower/convolution/layouts.h"
#include "weft/ir/module.h"

namespace weft::passes {

/// Lowers 3x3 convolutions of stride 1, and their gradients, to fewer products than their windows have.
class Winograd {
 public:
  /// Chooses the convolutions that gain by it.
  explicit Winograd(ir::Module& module);

  /// Replaces the op if it is one of those, and returns whether it is.
  bool lower(mlir::Operation* op, Layouts& layouts);

 private:
  struct Choice {
    int64_t side = 0;  ///< of the tiles; 0 for none
    bool has_fixed_filter = false;
  };

  /// Reads that constant, at the top of the op's entry.
  mlir::Value filter_transform(mlir::Operation* op, int64_t side);

  ir::Module& module_;
  llvm::DenseMap<mlir::Operation*, Choice> choices_;
  std::map<int64_t, ir::VariableOp> constants_;
};

}  // namespace weft::passes
