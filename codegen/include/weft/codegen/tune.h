#pragma once

#include "weft/compile_options.h"
#include "weft/ir/module.h"
#include "weft/tuning_report.h"

namespace weft::codegen {

/// As `weft::tune`.
TuningReport tune(ir::Module module, std::string_view entry, const std::vector<Tensor>& inputs,
                  const CompileOptions& options);

}  // namespace weft::codegen
