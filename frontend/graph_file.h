#pragma once

// A graph on disk: its text, and its variables in a safetensors file beside it.

#include <filesystem>

#include "weft/ir/module.h"

namespace weft::detail {

void save_module(const ir::Module& module, const std::filesystem::path& path);
ir::Module load_module(const std::filesystem::path& path);

}  // namespace weft::detail
