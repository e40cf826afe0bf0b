#pragma once

#include <string>

#include "gpu/kernels.h"

namespace weft::codegen::gpu {

/// The name of the function that does one task of a kernel within a megakernel. It takes the addresses of the
/// operands, the status, the task and the shared memory.
std::string part_name(const artifact::Kernel& kernel);

/// The CUDA C of all megakernels, which follows that of their parts.
std::string print_megakernels(const Kernels& kernels);

}  // namespace weft::codegen::gpu
