#pragma once

// For tools/compare-code.

#include "weft/weft.h"

namespace weft::testing {

/// Whether WEFT_CODE_LISTINGS names a folder. Tests then only write their code there, and run nothing.
bool lists_code();

/// Adds the code of a graph, for two CPU levels, CUDA and OpenCL, to a file of this name for each.
void list_code(const std::string& name, const Graph& graph, CompileOptions options = {});

}  // namespace weft::testing
