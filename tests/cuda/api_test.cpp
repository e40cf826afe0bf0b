// The runtime's declarations are NVIDIA's. The stand-in is compiled against the former.

#include "gpu/cuda/api.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "cuda/stand_in/machine.h"
#include "gpu/cuda/blas_lt_api.h"
#include "gpu/cuda/dnn_api.h"
#include "gpu/cuda/nccl_api.h"
#include "runtime/abi.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublas_v2.h>)
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

namespace weft::gpu::cuda {

// The first version, which drivers keep, has the signature of the second.
using ElapsedTime = decltype(cuEventElapsedTime);
#undef cuEventElapsedTime
ElapsedTime cuEventElapsedTime;

WEFT_COMMON_CONSTANTS(WEFT_CHECK_CONSTANT, WEFT_AS_CUDA)
WEFT_CUDA_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_CUDA_FUNCTIONS(WEFT_CHECK_FUNCTION)
WEFT_OVERLAP_FUNCTIONS(WEFT_CHECK_FUNCTION)
WEFT_HOPPER_FUNCTIONS(WEFT_CHECK_FUNCTION)
WEFT_NVRTC_FUNCTIONS(WEFT_CHECK_FUNCTION)
static_assert(sizeof(Uuid) == sizeof(CUuuid));
static_assert(sizeof(EncodedMap) == sizeof(CUtensorMap) && alignof(EncodedMap) >= alignof(CUtensorMap));
static_assert(sizeof(Launch) == sizeof(CUlaunchConfig) &&
              sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute) &&
              sizeof(Edge) == sizeof(CUgraphEdgeData));
static_assert(offsetof(Launch, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(Launch, attribute_count) == offsetof(CUlaunchConfig, numAttrs));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
static_assert(offsetof(Edge, type) == offsetof(CUgraphEdgeData, type));
static_assert(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2) &&
              sizeof(CopyNode) == sizeof(CUDA_MEMCPY3D));
static_assert(offsetof(KernelNode, threads) == offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX));
static_assert(offsetof(KernelNode, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams));
static_assert(offsetof(CopyNode, from.memory_type) == offsetof(CUDA_MEMCPY3D, srcMemoryType));
static_assert(offsetof(CopyNode, from.device) == offsetof(CUDA_MEMCPY3D, srcDevice));
static_assert(offsetof(CopyNode, to.device) == offsetof(CUDA_MEMCPY3D, dstDevice));
static_assert(offsetof(CopyNode, bytes) == offsetof(CUDA_MEMCPY3D, WidthInBytes));

// For C++ the header adds an inline overload of this one, with an older type for the sums. The cast picks the
// exported function, and does not compile unless the header has it.
using ExportedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                    const void*, const void*, cudaDataType, int, long long, const void*,
                                    cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                    long long, int, cublasComputeType_t, cublasGemmAlgo_t);
std::remove_pointer_t<decltype(static_cast<ExportedGemm*>(::cublasGemmStridedBatchedEx))>
    cublasGemmStridedBatchedEx;
WEFT_CUBLAS_FUNCTIONS(WEFT_CHECK_FUNCTION)

WEFT_CUBLAS_LT_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_CUBLAS_LT_FUNCTIONS(WEFT_CHECK_FUNCTION)
using Heuristic = cublasLtMatmulHeuristicResult_t;
static_assert(sizeof(LtAlgorithm) == sizeof(cublasLtMatmulAlgo_t) &&
              sizeof(LtCandidate) == sizeof(Heuristic));
static_assert(offsetof(LtCandidate, workspace_bytes) == offsetof(Heuristic, workspaceSize));
static_assert(offsetof(LtCandidate, status) == offsetof(Heuristic, state));

}  // namespace weft::gpu::cuda

namespace stand_in {

constexpr std::pair<int, int> statuses[] = {
    {invalid_value, CUDA_ERROR_INVALID_VALUE},
    {out_of_memory, CUDA_ERROR_OUT_OF_MEMORY},
    {not_initialized, CUDA_ERROR_NOT_INITIALIZED},
    {no_device, CUDA_ERROR_NO_DEVICE},
    {invalid_device, CUDA_ERROR_INVALID_DEVICE},
    {invalid_image, CUDA_ERROR_INVALID_IMAGE},
    {invalid_context, CUDA_ERROR_INVALID_CONTEXT},
    {no_binary_for_gpu, CUDA_ERROR_NO_BINARY_FOR_GPU},
    {invalid_handle, CUDA_ERROR_INVALID_HANDLE},
    {illegal_state, CUDA_ERROR_ILLEGAL_STATE},
    {not_found, CUDA_ERROR_NOT_FOUND},
    {not_ready, CUDA_ERROR_NOT_READY},
    {illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS},
    {launch_failed, CUDA_ERROR_LAUNCH_FAILED},
    {captured_event, CUDA_ERROR_CAPTURED_EVENT},
    {capture_unsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
    {capture_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED},
    {capture_unjoined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED},
    {capture_isolation, CUDA_ERROR_STREAM_CAPTURE_ISOLATION},
    {capture_wrong_thread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD},
    {blas_invalid_value, CUBLAS_STATUS_INVALID_VALUE},
    {blas_not_supported, CUBLAS_STATUS_NOT_SUPPORTED},
};
static_assert(std::ranges::all_of(statuses,
                                  [](std::pair<int, int> each) { return each.first == each.second; }));

}  // namespace stand_in
#else
TEST_CASE("the declarations of CUDA are the headers'") { MESSAGE("skipped: the CUDA toolkit was not found"); }
#endif

// Naming a deprecated function or constant is then a warning, and so an error.
#define CUDNN_WARN_DEPRECATED
#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif
#if CUDNN_VERSION >= 90800
namespace weft::gpu::cuda {

WEFT_CUDNN_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_CUDNN_FUNCTIONS(WEFT_CHECK_FUNCTION)
static_assert(+stand_in::dnn_not_initialized == CUDNN_STATUS_NOT_INITIALIZED);
static_assert(+stand_in::dnn_bad_parameter == CUDNN_STATUS_BAD_PARAM);
static_assert(+stand_in::dnn_not_supported == CUDNN_STATUS_NOT_SUPPORTED);

}  // namespace weft::gpu::cuda
#else
TEST_CASE("the declarations of cuDNN are the headers'") {
  MESSAGE("skipped: cuDNN 9.8 or later was not found");
}
#endif

#if __has_include(<nccl.h>) && __has_include(<cuda_runtime.h>)
#include <nccl.h>

namespace weft::gpu::cuda {

WEFT_NCCL_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_NCCL_FUNCTIONS(WEFT_CHECK_FUNCTION)
static_assert(sizeof(NcclId) == sizeof(ncclUniqueId) && alignof(NcclId) == alignof(ncclUniqueId));
static_assert(oldest_nccl == NCCL_VERSION(2, 18, 0) && ncclSuccess == 0);

}  // namespace weft::gpu::cuda
#else
TEST_CASE("the declarations of NCCL are the header's") { MESSAGE("skipped: nccl.h was not found"); }
#endif
