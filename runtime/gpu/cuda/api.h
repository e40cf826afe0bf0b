#pragma once

// The parts of the CUDA driver API, NVRTC and cuBLAS that weft calls, as in CUDA 12 and 13. A test compares
// them with NVIDIA's headers.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "gpu/cuda/common_api.h"

namespace weft::gpu::cuda {

struct Context;

/// CUuuid
struct Uuid {
  char bytes[16];
};

/// CUDA_KERNEL_NODE_PARAMS_v2
struct KernelNode {
  Function* function;
  unsigned blocks[3], threads[3], shared_bytes;
  void** parameters;
  void* unused[3];
};

/// CUlaunchAttribute
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

/// CUlaunchConfig
struct Launch {
  unsigned blocks[3], threads[3], shared_bytes;
  CuStream* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// CUgraphEdgeData
struct Edge {
  unsigned char from_port, to_port, type, unused[5];
};

/// CUtensorMap
struct alignas(128) EncodedMap {
  uint64_t opaque[16];
};

/// CUDA_MEMCPY3D
struct CopyNode {
  struct Side {
    size_t start[4];
    int memory_type;
    void* host;
    Pointer device;
    void* unused[2];
    size_t pitch, height;
  };
  Side from, to;
  size_t bytes, height, depth;
};

/// X(name, the header's name, value)
#define WEFT_CUDA_CONSTANTS(X)                                                         \
  X(device_block_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                \
  X(device_grid_blocks, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                         \
  X(device_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)           \
  X(device_multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
  X(device_is_cooperative, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 95)                 \
  X(device_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                    \
  X(device_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                    \
  X(function_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(device_memory_type, CU_MEMORYTYPE_DEVICE, 2)                                       \
  X(programmatic_launch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)     \
  X(programmatic_edge, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                       \
  X(programmatic_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)                      \
  X(map_of_8_bits, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                   \
  X(map_of_16_bits, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                 \
  X(map_not_interleaved, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                             \
  X(map_swizzle_128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                                    \
  X(map_promotion_128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                          \
  X(map_fill_zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                              \
  X(real_f32, CUDA_R_32F, 0)                                                           \
  X(real_f64, CUDA_R_64F, 1)                                                           \
  X(real_f16, CUDA_R_16F, 2)                                                           \
  X(real_bf16, CUDA_R_16BF, 14)                                                        \
  X(compute_f32, CUBLAS_COMPUTE_32F, 68)                                               \
  X(compute_tf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                    \
  X(compute_f64, CUBLAS_COMPUTE_64F, 70)                                               \
  X(as_stored, CUBLAS_OP_N, 0)                                                         \
  X(transposed, CUBLAS_OP_T, 1)                                                        \
  X(default_algorithm, CUBLAS_GEMM_DEFAULT, -1)                                        \
  X(default_math, CUBLAS_DEFAULT_MATH, 0)                                              \
  X(full_precision_sums, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)

WEFT_CUDA_CONSTANTS(WEFT_CUDA_CONSTANT)

/// X(name, symbol, signature). Where a header defines a name as one with a version, the plain symbol is
/// obsolete.
#define WEFT_CUDA_ONLY_FUNCTIONS(X)                                                                     \
  X(error_name, cuGetErrorName, Status(Status, const char**))                                           \
  X(error_text, cuGetErrorString, Status(Status, const char**))                                         \
  X(device, cuDeviceGet, Status(int*, int))                                                             \
  X(device_name, cuDeviceGetName, Status(char*, int, int))                                              \
  X(device_uuid, cuDeviceGetUuid_v2, Status(Uuid*, int))                                                \
  X(device_memory, cuDeviceTotalMem_v2, Status(size_t*, int))                                           \
  X(device_attribute, cuDeviceGetAttribute, Status(int*, int, int))                                     \
  X(retain_context, cuDevicePrimaryCtxRetain, Status(Context**, int))                                   \
  X(push_context, cuCtxPushCurrent_v2, Status(Context*))                                                \
  X(pop_context, cuCtxPopCurrent_v2, Status(Context**))                                                 \
  X(set_function_attribute, cuFuncSetAttribute, Status(Function*, int, int))                            \
  X(stream_context, cuStreamGetCtx, Status(CuStream*, Context**))                                       \
  X(launch_host_function, cuLaunchHostFunc, Status(CuStream*, void (*)(void*), void*))                  \
  X(add_kernel_node, cuGraphAddKernelNode_v2,                                                           \
    Status(Node**, Graph*, Node* const*, size_t, const KernelNode*))                                    \
  X(add_copy_node, cuGraphAddMemcpyNode,                                                                \
    Status(Node**, Graph*, Node* const*, size_t, const CopyNode*, Context*))                            \
  X(resident_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, Status(int*, Function*, int, size_t)) \
  X(launch_cooperative, cuLaunchCooperativeKernel,                                                      \
    Status(Function*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CuStream*,  \
           void**))

#define WEFT_CUDA_FUNCTIONS(X) WEFT_COMMON_FUNCTIONS(X, WEFT_AS_CUDA) WEFT_CUDA_ONLY_FUNCTIONS(X)

/// For programmatic dependent launch, which starts a kernel while the one before it ends.
#define WEFT_OVERLAP_FUNCTIONS(X)                                               \
  X(launch, cuLaunchKernelEx, Status(const Launch*, Function*, void**, void**)) \
  X(add_edges, cuGraphAddDependencies_v2, Status(Graph*, Node* const*, Node* const*, const Edge*, size_t))

#define WEFT_HOPPER_FUNCTIONS(X)                                                                 \
  X(encode_map, cuTensorMapEncodeTiled,                                                          \
    Status(EncodedMap*, int, unsigned, void*, const uint64_t*, const uint64_t*, const unsigned*, \
           const unsigned*, int, int, int, int))

#define WEFT_NVRTC_ONLY_FUNCTIONS(X)                             \
  X(architecture_count, nvrtcGetNumSupportedArchs, Status(int*)) \
  X(architectures, nvrtcGetSupportedArchs, Status(int*))         \
  X(ptx_size, nvrtcGetPTXSize, Status(Program*, size_t*))        \
  X(ptx, nvrtcGetPTX, Status(Program*, char*))

#define WEFT_NVRTC_FUNCTIONS(X) WEFT_COMMON_RTC_FUNCTIONS(X, WEFT_AS_CUDA) WEFT_NVRTC_ONLY_FUNCTIONS(X)

#define WEFT_CUBLAS_FUNCTIONS(X)                                                                            \
  X(error_text, cublasGetStatusString, const char*(Status))                                                 \
  X(create, cublasCreate_v2, Status(Blas**))                                                                \
  X(destroy, cublasDestroy_v2, Status(Blas*))                                                               \
  X(set_stream, cublasSetStream_v2, Status(Blas*, CuStream*))                                               \
  X(set_workspace, cublasSetWorkspace_v2, Status(Blas*, void*, size_t))                                     \
  X(set_math, cublasSetMathMode, Status(Blas*, int))                                                        \
  X(gemm, cublasGemmStridedBatchedEx,                                                                       \
    Status(Blas*, int, int, int, int, int, const void*, const void*, int, int, long long, const void*, int, \
           int, long long, const void*, void*, int, int, long long, int, int, int))

struct DriverApi : CommonApi {
  WEFT_CUDA_ONLY_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

struct OverlapApi {
  static constexpr int since = 12030;  ///< the first `driver_version` that has it

  SharedLibrary library;
  WEFT_OVERLAP_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

struct HopperApi {
  SharedLibrary library;
  WEFT_HOPPER_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

struct NvrtcApi : CommonRtcApi {
  WEFT_NVRTC_ONLY_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

struct CublasApi {
  SharedLibrary library;
  WEFT_CUBLAS_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

/// Each loads its library the first time, and throws if it cannot.
const DriverApi& driver();
const OverlapApi& overlap();
const HopperApi& hopper();
const NvrtcApi& nvrtc();
const CublasApi& cublas();

/// Where a library of the toolkit may be, best first, at these versions or else those that the driver serves.
std::vector<std::string> toolkit_files(std::string_view name, std::vector<int> versions = {});

/// As 12040 for 12.4: the newest CUDA that the driver serves.
int driver_version();

}  // namespace weft::gpu::cuda
