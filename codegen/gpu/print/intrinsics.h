#pragma once

#include <string_view>

namespace weft::codegen::gpu {

/// The CUDA C of a function that gpu/intrinsics.h calls. One with several results takes them first, by
/// reference.
std::string_view definition_of_intrinsic(std::string_view name);

}  // namespace weft::codegen::gpu
