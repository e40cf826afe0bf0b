#pragma once

#include <vector>

#include "weft/compile_options.h"
#include "weft/ir/target.h"

namespace weft::codegen {

using ir::cache_line;
using ir::Target;

/// The one that the passes shape the work for, and that a run on a CPU uses.
Target target_for(const CompileOptions& options);
/// Those that a file carries, best first.
std::vector<Target> targets_for(const CompileOptions& options);

}  // namespace weft::codegen
