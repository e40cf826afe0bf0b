#pragma once

// HIP compiles with a library named comgr, which has a clang of its own. Distributions link it to their
// shared LLVM. If an OpenCL driver such as PoCL brings a second clang for that LLVM, both register the same
// options, and whichever is loaded later aborts the process.

#include <filesystem>

namespace weft::gpu::hip {

/// Each throws if loading that could abort.
void expect_room_for_hip();
void expect_room_for_opencl();

/// Keeps the one in this folder apart from the compiler's LLVM, should the HIP runtime open it by itself.
void isolate_comgr(const std::filesystem::path& folder);

}  // namespace weft::gpu::hip
