#pragma once

#include "weft/ir/builder.h"

namespace weft::passes {

/// The same matrices, stored in panels as a matmul's right operand is best read.
ir::Expr packed(ir::Expr matrix);

/// The narrow float that `x` is a cast of, or else `x`.
ir::Expr narrow_source(ir::Expr x);

}  // namespace weft::passes
