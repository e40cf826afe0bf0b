#pragma once

#include <string_view>

#include "weft/compile_options.h"

namespace weft::codegen::gpu {

/// What differs between CUDA C, HIP C++ and OpenCL C. `{}` stands for what the member's comment names.
struct Language {
  std::string_view level;  ///< of the target that it is for
  Stage stage;
  std::string_view opening;
  std::string_view f64_opening, f16_opening, bf16_opening;  ///< for sources that use these types
  std::string_view function;                                ///< before a helper's type
  std::string_view kernel;                                  ///< threads, and blocks on a multiprocessor
  /// A parameter; and how the kernel gets its pointer from it, unless it is one. They have a `{type}` and a
  /// `{name}`.
  std::string_view operand, operand_pointer;
  std::string_view global, shared;  ///< before the type that a pointer points to
  std::string_view shared_array;
  std::string_view aligned;  ///< bytes
  std::string_view thread, block, barrier, global_barrier;
  std::string_view shuffle;  ///< a value and a mask
  std::string_view compare_and_swap;
  std::string_view multiply_high;  ///< of two uint64
  /// Whether vectors of narrow elements pass through words, whose parts NVRTC takes out and puts in with
  /// fewer instructions.
  bool moves_words = false;
  std::string_view f32_suffix;  ///< of math functions
  std::string_view u64_suffix;  ///< of literals
  std::string_view f32_from_bits, f32_to_bits, f64_from_bits, f64_to_bits;
};

extern const Language cuda_c, hip_cpp, opencl_c;
inline constexpr const Language* languages[] = {&cuda_c, &hip_cpp, &opencl_c};

/// That of one of `artifact::gpu_levels`.
const Language& language_of(std::string_view level);

}  // namespace weft::codegen::gpu
