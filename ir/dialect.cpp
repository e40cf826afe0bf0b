// The definitions that are generated from ops.td.

#include "weft/ir/ops.h"

#include <weft/ir/dialect.cpp.inc>
#include <weft/ir/enums.cpp.inc>
#define GET_OP_CLASSES
#include <weft/ir/ops.cpp.inc>

void weft::ir::WeftDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include <weft/ir/ops.cpp.inc>  // NOLINT(readability-duplicate-include): each macro selects another part
      >();
}
