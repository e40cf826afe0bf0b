#pragma once

// The pipeline, stopped on its way to show what it has made.

#include <string>
#include <vector>

#include "weft/compile_options.h"
#include "weft/ir/module.h"
#include "weft/report.h"

namespace weft::codegen {

/// What the passes say of the optimisations that they nearly made.
std::vector<std::string> remarks_on(ir::Module module, const CompileOptions& options);

/// What `compile` would make of a module.
Report report_on(ir::Module module, const CompileOptions& options);

/// Its entries at a stage before fusion.
std::vector<Outline> outlines_at(ir::Module module, Stage stage, const CompileOptions& options);

/// The text of a module after the pass with this name.
std::string print_after(ir::Module module, std::string_view pass, const CompileOptions& options);

/// The text of a module, or of the kernel with this name, as it is at one stage of `compile`.
std::string print_stage(ir::Module module, Stage stage, CompileOptions options, std::string_view kernel = {});

}  // namespace weft::codegen
