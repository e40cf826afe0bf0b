#pragma once

// HIP compiles with a library named comgr, which has a clang of its own. AMD's packages keep its LLVM hidden,
// but distributions link it to their shared one, and that can end the process in two ways. It may get virtual
// tables from the LLVM of weft's compiler. And if an OpenCL driver such as PoCL brings a second clang for its
// LLVM, both register the same options.

#include <filesystem>
#include <string>
#include <vector>

namespace weft::gpu::hip {

/// Each throws if loading that could end the process. The folders, where comgr may be, end in a slash, or are
/// empty for the loader's path.
void expect_room_for_hip(const std::vector<std::string>& folders);
void expect_room_for_opencl();

/// Keeps the one in this folder apart from the compiler's LLVM, should the HIP runtime open it by itself.
void isolate_comgr(const std::filesystem::path& folder);

}  // namespace weft::gpu::hip
