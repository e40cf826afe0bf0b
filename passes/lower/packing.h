#pragma once

#include "weft/ir/builder.h"
#include "weft/ir/target.h"

namespace weft::passes {

/// The same matrices, stored in panels as a matmul's right operand is best read. A `group` of steps of the
/// depth, which it must divide, lie side by side for a dot product.
ir::Expr packed(ir::Expr matrix, int64_t group = 1);

/// What tells a weight from others in all entries: its shape and the variables that it is made of.
std::string weight_key(mlir::Value weight);

}  // namespace weft::passes
