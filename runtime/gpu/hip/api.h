#pragma once

// The parts of HIP that weft calls and CUDA's driver lacks in that form, as in ROCm 5.2 to 7. The rest is in
// cuda/common_api.h. A test compares them with AMD's headers.

#include <string_view>

#include "gpu/cuda/common_api.h"

namespace weft::gpu::hip {

using cuda::CuStream;
using cuda::Pointer;
using cuda::Status;

/// hipDeviceProp_t of ROCm 5. Later versions keep it for this symbol, and give their own another.
struct Properties {
  char name[256];
  size_t memory_bytes, shared_bytes;
  int registers, wavefront_threads, block_threads, block_extents[3], grid_extents[3];
  int unused[22];
  char architecture[256];  ///< with its features, as "gfx90a:sramecc+:xnack-"
  int more_unused[35];
};

/// hipKernelNodeParams
struct KernelNode {
  unsigned threads[3];
  void** unused;
  cuda::Function* function;
  unsigned blocks[3];
  void** parameters;
  unsigned shared_bytes;
};

/// X(name, the header's name, value)
#define WEFT_HIP_CONSTANTS(X) X(within_device, hipMemcpyDeviceToDevice, 3)
WEFT_HIP_CONSTANTS(WEFT_CUDA_CONSTANT)

/// X(name, symbol, signature). ROCm 5.2 has neither hipLaunchHostFunc nor hipStreamGetDevice.
#define WEFT_HIP_ONLY_FUNCTIONS(X)                                                          \
  X(error_name, hipGetErrorName, const char*(Status))                                       \
  X(error_text, hipGetErrorString, const char*(Status))                                     \
  X(take_last_error, hipGetLastError, Status())                                             \
  X(properties, hipGetDeviceProperties, Status(Properties*, int))                           \
  X(current_device, hipGetDevice, Status(int*))                                             \
  X(set_device, hipSetDevice, Status(int))                                                  \
  X(stream_device, hipGetStreamDeviceId, int(CuStream*))                                    \
  X(add_callback, hipStreamAddCallback,                                                     \
    Status(CuStream*, void (*)(CuStream*, Status, void*), void*, unsigned))                 \
  X(add_kernel_node, hipGraphAddKernelNode,                                                 \
    Status(cuda::Node**, cuda::Graph*, cuda::Node* const*, size_t, const hip::KernelNode*)) \
  X(add_copy_node, hipGraphAddMemcpyNode1D,                                                 \
    Status(cuda::Node**, cuda::Graph*, cuda::Node* const*, size_t, void*, const void*, size_t, int))

#define WEFT_HIP_FUNCTIONS(X) WEFT_COMMON_FUNCTIONS(X, WEFT_AS_HIP) WEFT_HIP_ONLY_FUNCTIONS(X)

struct RuntimeApi : cuda::CommonApi {
  WEFT_HIP_ONLY_FUNCTIONS(WEFT_DRIVER_FUNCTION)

  /// Of ROCm.
  int major_version() const { return library.file().back() - '0'; }
};

/// Each loads its library the first time, and throws if it cannot.
const RuntimeApi& runtime();
const cuda::CommonRtcApi& hiprtc();

/// Loads the first of these files that is beside the runtime or on the loader's path. Throws if there is
/// none, or if it is for another runtime.
SharedLibrary rocm_library(std::string what, const std::vector<std::string>& names);

}  // namespace weft::gpu::hip
