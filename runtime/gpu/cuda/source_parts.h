#pragma once

#include <string>
#include <vector>

#include "weft/runtime/artifact.h"

namespace weft::gpu::cuda {

/// A source of its own for the kernels in `[first, end)`.
struct SourcePart {
  size_t first, end;
  std::string text;
};

/// Cuts the source into parts that can be compiled at once, and cached apart.
std::vector<SourcePart> parts_of(const artifact::Code& code);

}  // namespace weft::gpu::cuda
