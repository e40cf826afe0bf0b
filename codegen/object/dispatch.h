#pragma once

#include "object/interface.h"

namespace weft::codegen::object {

/// LLVM IR for `@$.table()`, which returns `@$.tableN` for the first of the levels that this processor has,
/// or else null.
std::string choice_of_table(std::span<const Level> levels);

}  // namespace weft::codegen::object
