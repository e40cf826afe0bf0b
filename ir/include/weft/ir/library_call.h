#pragma once

// A `weft.library`, as a pass writes it and as the planner reads it.

#include "weft/ir/builder.h"
#include "weft/runtime/artifact.h"

namespace weft::ir {

struct LibraryCall {
  /// The library's view of a value's elements, as in `artifact::StridedTensor`.
  struct View {
    Shape shape, strides;
    int64_t first = 0;

    static View dense(Extents shape);
  };

  /// Adds the op. `definition` adds the ops that compute the same from the inputs.
  Expr build(Builder& b, DType dtype, Extents shape, llvm::function_ref<Expr()> definition) const;

  std::string function;
  std::vector<std::pair<mlir::Value, View>> inputs;
  View result;
  std::vector<artifact::Call::Attribute> attributes;
  double flops = 0;
  /// Whether the definition is compiled too, to run where the library is missing or declines.
  bool has_fallback = true;
};

bool has_fallback(LibraryOp op);

/// The step, for the places of the op's inputs and of its result.
artifact::Call call_of(LibraryOp op, llvm::ArrayRef<artifact::Operand> operands);

}  // namespace weft::ir
