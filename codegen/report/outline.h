#pragma once

#include "weft/ir/ops.h"
#include "weft/report.h"

namespace weft::codegen {

Outline outline_of(ir::Function entry);

}  // namespace weft::codegen
