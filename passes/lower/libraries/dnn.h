#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include "lower/convolution/layouts.h"
#include "weft/passes/passes.h"

namespace weft::passes {

/// The convolutions of a module that are for cuDNN or MIOpen, each with the ops after it that the call
/// includes.
class DnnCalls {
 public:
  struct Choice {
    mlir::Operation* op;
    DType dtype;                              ///< of all its tensors in the library
    llvm::SmallVector<mlir::Operation*> ops;  ///< it and its epilogue
    mlir::OpOperand *bias = nullptr, *residual = nullptr;
    bool has_relu = false;
  };

  DnnCalls(ir::Module& module, const ir::Target& target);

  /// For each op in order: returns whether it belongs to a call. The last of a call's ops is replaced by a
  /// `weft.library`, and `lower` then gets the convolution in its body.
  bool take(mlir::Operation* op, Layouts& layouts,
            llvm::function_ref<void(mlir::Operation*, Layouts&)> lower);

 private:
  const ir::Target& target_;
  llvm::DenseMap<mlir::Operation*, Choice> by_last_op_;
  llvm::DenseSet<mlir::Operation*> taken_;
};

}  // namespace weft::passes
