#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/kernels.h"
#include "weft/value.h"

namespace weft {

/// A kernel of your own for the CPU.
struct CpuKernel {
  /// It is registered under the kernel's name. It may be null in a program that only compiles.
  weft_kernel function = nullptr;
  int64_t tasks = 1;          ///< how often a run calls it, on any of its threads
  int64_t scratch_bytes = 0;  ///< of memory that a task has to itself
};

/// A kernel of your own for a GPU.
struct GpuKernel {
  /// The statements of its body. For input 0 they have the pointer `input0`, its element type `input0_t` and
  /// the array `input0_shape`, and so on for each input and output. `task` is the number of the block, and
  /// `thread` that of the thread in it.
  std::string source;
  int64_t blocks = 1;   ///< how many a launch has
  int threads = 256;    ///< in each block
  std::string helpers;  ///< functions and types that the body uses
};

/// An op with a formula as its definition, and code of your own for some devices. The others run the formula.
struct CustomKernel {
  /// The inputs, the outputs or their cotangents.
  using Values = std::vector<Value>;

  std::string name;  ///< of letters, digits and '_'
  /// The outputs in weft's ops, from the inputs and constants alone.
  std::function<Values(const Values& inputs)> formula;
  std::optional<CpuKernel> cpu;     ///< for the target "cpu"
  std::optional<GpuKernel> cuda;    ///< in CUDA C
  std::optional<GpuKernel> hip;     ///< in HIP C++
  std::optional<GpuKernel> opencl;  ///< in OpenCL C 1.2
  /// The cotangent of each input that is a float, given those of the outputs. It may call other kernels.
  /// Without it, the formula is differentiated.
  std::function<Values(const Values& inputs, const Values& outputs, const Values& cotangents)> gradient;
};

/// Adds a call of a kernel to the graph, and returns its outputs. The kernel sees dense tensors of each run's
/// sizes, also along bounded axes.
///
///     Value y = custom_kernel({.name = "cube",
///                              .formula = [](auto& in) { return std::vector{in[0] * in[0] * in[0]}; },
///                              .cpu = CpuKernel{weft_custom_cube}},
///                             {x})[0];
std::vector<Value> custom_kernel(const CustomKernel& kernel, const Operands& inputs);

}  // namespace weft
