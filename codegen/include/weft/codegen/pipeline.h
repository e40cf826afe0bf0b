#pragma once

#include <filesystem>

#include "weft/compile_options.h"
#include "weft/executable.h"
#include "weft/ir/module.h"

namespace weft::codegen {

/// Compiles a module, and binds the result to its variables.
Executable compile(ir::Module module, const CompileOptions& options);

/// Compiles a module to an object file or a shared library, and a header.
void compile_object(ir::Module module, const std::filesystem::path& path, const ObjectOptions& object,
                    const CompileOptions& options);

}  // namespace weft::codegen
