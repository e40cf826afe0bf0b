#pragma once

// A model as an object file that needs no runtime.

#include "cpu/kernels.h"

namespace weft::codegen::object {

struct Level {
  Target target;
  cpu::Kernels kernels;
};

/// Writes the object or the shared library, and its header. `levels` come best first, and are lowered in
/// place.
void write(const artifact::Snapshot& model, std::span<const Level> levels, const std::filesystem::path& path,
           const ObjectOptions& options);

}  // namespace weft::codegen::object
