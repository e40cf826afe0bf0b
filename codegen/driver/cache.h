#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "weft/codegen/target.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// The code of a `KernelSet`'s text for a target: what this build of the compiler left on disk, or else what
/// `generate` makes, which it leaves there. Trouble with the cache is logged and costs only time.
artifact::Code cached_code(std::string_view kernels, const Target& target,
                           llvm::function_ref<artifact::Code()> generate);

}  // namespace weft::codegen
