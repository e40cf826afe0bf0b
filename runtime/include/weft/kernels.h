#pragma once

// The functions of a user's own kernels for the CPU. A graph and an artifact hold only their names, and a
// context looks each one up when it is made. `custom_kernel` puts one into a graph.

#include <filesystem>
#include <string>

#include "weft/c_api.h"

namespace weft {

/// Gives a name its function, for the rest of the process. Throws if it has another.
void register_kernel(const std::string& name, weft_kernel function);

/// Loads a shared library for the rest of the process. A kernel that is not registered is then its function
/// `weft_custom_NAME`.
void load_kernels(const std::filesystem::path& library);

}  // namespace weft
