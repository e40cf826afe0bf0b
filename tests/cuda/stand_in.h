#pragma once

// A stand-in for NVIDIA's driver, NVRTC, cuBLAS, cuBLASLt, cuDNN and NCCL, which runs CUDA source on the
// host. It is not a GPU: it shows that the runtime's calls and the kernels' logic are right, and says nothing
// of speed or of the device's math library.
//
// It has three devices: cuda:0 is an sm_80, cuda:1 is newer than its NVRTC, and cuda:2 is an sm_75 without
// cooperative launches. Another program gets it by LD_LIBRARY_PATH. With WEFT_TEST_NVRTC=75,80,90 the real
// NVRTC must also accept each source for those.
//
// It also plays HIP, hipRTC, rocBLAS and MIOpen, where hip:0 is a gfx90a with wavefronts of 64, and hip:1 a
// gfx1030 with wavefronts of 32. The real hipRTC that WEFT_TEST_HIPRTC names must also make a code object of
// each source.
//
// WEFT_STAND_IN_REFUSES makes one thing fail: "cudnn" or "miopen" to start, "algorithms" of the libraries,
// "capture", "graphs" or "pinning". With "driver" cuDNN is for a later CUDA, with "dependency" for one
// that is not installed, and with "version" it is too old. With "plans" none of its engines can be planned.
//
// For NCCL each process is a machine with GPUs of its own, unless "own-gpu" is refused. With "nccl-version"
// it is too old, and with "nccl-start" it cannot start. With "network" a collective fails while it runs, and
// with "progress" it never ends.

#include <cstdint>
#include <string>

namespace weft::testing {

/// Makes the runtime find the stand-in. Call it before anything asks for CUDA. False if this build has none,
/// for which it needs clang++ and x86-64.
bool use_cuda_stand_in();
/// The same for HIP. That loads the stand-in for CUDA too, so it is also false with WEFT_TEST_REAL_CUDA.
bool use_hip_stand_in();
/// The folder of its libraries, or nothing.
std::string cuda_stand_in_folder();
/// Whether WEFT_TEST_NVRTC can be honoured.
bool has_real_nvrtc();
/// Its library, or nothing.
std::string real_nvrtc_file();

struct CudaCounters {
  /// Calls since the process began. Replaying a graph makes none of those in it.
  int64_t compilations = 0, launches = 0, gemms = 0, synchronizations = 0, bytes_up = 0, bytes_down = 0;
  int64_t convolutions = 0, captures = 0, graphs = 0, replays = 0;
  /// Of those bytes, the ones from or to page-locked memory; and of these, the ones that went up while
  /// another stream had work to do.
  int64_t bytes_pinned = 0, bytes_overlapped = 0;
  /// Execution plans of cuDNN that were finalised, whatever came of it.
  int64_t convolution_plans = 0;
  /// Waits for an event, which are not among the `synchronizations`; waits of both kinds that end with no
  /// work left on any stream; and calls that allocate or free, which may synchronise a real device.
  int64_t event_waits = 0, stalls = 0, allocator_calls = 0;
  /// That warps have executed: `ldmatrix` and `mma`.
  int64_t matrix_instructions = 0;
  /// Calls of NCCL, the bytes of their results, the collectives that have begun and not ended, and the
  /// kernels that ran while there were some.
  int64_t collectives = 0, bytes_exchanged = 0, collectives_under_way = 0, kernels_beside_collectives = 0;
  /// Allocations and objects of the driver and the libraries that exist now, and the bytes of the first.
  int64_t objects = 0, bytes_allocated = 0;
};
CudaCounters cuda_counters();

}  // namespace weft::testing
