#pragma once

#include "weft/ir/ops.h"

namespace weft::passes {

/// A value whose elements become those of another unchanged.
struct Flow {
  mlir::Value source;
  /// 1 where a scan stacks the source along a new first axis, and -1 where it takes one position of that.
  int64_t added_axes = 0;
};

/// What may be passed on as this value, into or out of a body or through a marker. There is nothing for an
/// input, or for a value that its op computes. Conditions, which choose among the sources, are not included.
llvm::SmallVector<Flow, 2> flows_into(mlir::Value value);

}  // namespace weft::passes
