// The runtime's declarations are NVIDIA's. The stand-in is compiled against the former.

#include "device/cuda/api.h"

#include <doctest/doctest.h>

#include "runtime/abi.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

namespace weft::gpu::cuda {

WEFT_CUDA_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_CUDA_FUNCTIONS(WEFT_CHECK_FUNCTION)
WEFT_NVRTC_FUNCTIONS(WEFT_CHECK_FUNCTION)

// For C++ the header adds an inline overload of this one, with an older type for the sums. The cast picks the
// exported function, and does not compile unless the header has it.
using ExportedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                    const void*, const void*, cudaDataType, int, long long, const void*,
                                    cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                    long long, int, cublasComputeType_t, cublasGemmAlgo_t);
std::remove_pointer_t<decltype(static_cast<ExportedGemm*>(::cublasGemmStridedBatchedEx))>
    cublasGemmStridedBatchedEx;
WEFT_CUBLAS_FUNCTIONS(WEFT_CHECK_FUNCTION)

}  // namespace weft::gpu::cuda
#else
TEST_CASE("the declarations of CUDA are the headers'") { MESSAGE("skipped: the CUDA toolkit was not found"); }
#endif
