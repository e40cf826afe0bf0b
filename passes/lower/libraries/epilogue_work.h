#pragma once

#include "weft/ir/ops.h"

namespace weft::passes {

/// Whether arithmetic follows a product, element by element, that a generated kernel could do at once and
/// that would otherwise be a kernel of its own. What only leads to a reduction, as in a norm, is no such
/// work, since the reduction's kernel does it for free. `result` is the last value that a library would give.
bool has_epilogue_work(mlir::Operation* product, mlir::Value result);

/// The only op that uses a value, if there is one and it is in the same block.
inline mlir::Operation* only_user(mlir::Value value) {
  return value.hasOneUse() && value.user_begin()->getBlock() == value.getParentBlock() ? *value.user_begin()
                                                                                       : nullptr;
}

}  // namespace weft::passes
