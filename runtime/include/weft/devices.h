#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Somewhere to run.
struct DeviceInfo {
  /// For `CompileOptions::target` and `ContextOptions::device`: "cpu", "cuda:0", "hip:0", "opencl:1".
  std::string name;
  std::string description;  ///< for people: a GPU's model, or the CPU's level and threads
  /// Why it cannot be used, if it cannot. A kind of which none was found is listed once, without a number.
  std::string problem;

  /// All its memory, and the most bytes in one buffer.
  uint64_t memory_bytes = 0, largest_allocation = 0;
  uint32_t block_threads = 0;  ///< the most in a block or work-group
  uint32_t shared_bytes = 0;   ///< of memory for each
  bool has_f64 = true;         ///< whether kernels can compute in f64
  /// What decides which of an executable's code it runs. For CUDA that is the compute capability, as 90 for
  /// 9.0, and for HIP the threads in a wavefront.
  uint32_t architecture = 0;
};

/// The CPU, then the CUDA, the HIP and the OpenCL devices. Among the last, GPUs come first.
std::vector<DeviceInfo> list_devices();

/// The device of this name, where a kind such as "cuda" stands for its first usable one. It loads only
/// that kind's driver. A device that is missing has a `problem`; a name of no kind throws.
DeviceInfo find_device(std::string_view name);

/// Waits for all runs that this thread has queued on GPUs, through contexts or `jit` functions. Throws the
/// error of one that has failed.
void synchronize();

}  // namespace weft
