#pragma once

#include "weft/ir/builder.h"

namespace weft::passes {

/// A simpler value that equals the only result of `op`, or null. Ops are added only when there is one.
mlir::Value simpler_form(mlir::Operation* op, ir::Builder& builder);

}  // namespace weft::passes
