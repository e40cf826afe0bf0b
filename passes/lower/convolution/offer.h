#pragma once

#include <llvm/ADT/DenseMap.h>

#include "lower/convolution/layouts.h"
#include "weft/passes/passes.h"

namespace weft::passes {

/// The convolutions for cuDNN, each with the type of its three tensors there.
using Offers = llvm::DenseMap<mlir::Operation*, DType>;
Offers find_offers(ir::Module& module, const ir::Target& target);

/// Replaces a convolution by a `weft.library`, and returns its copy in the body, for which it fills `inside`.
mlir::Operation* offer(mlir::Operation* op, DType dtype, Layouts& layouts, Layouts& inside);

}  // namespace weft::passes
