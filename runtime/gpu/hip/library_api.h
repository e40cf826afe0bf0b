#pragma once

// The parts of rocBLAS and MIOpen that weft calls. A test compares them with AMD's headers where those are
// installed.

#include "gpu/cuda/dnn_api.h"
#include "gpu/hip/api.h"

namespace weft::gpu::hip {

using cuda::Blas;
using cuda::Dnn;
struct MiopenTensor;
struct MiopenConvolution;

/// miopenConvSolution_t
struct Solution {
  float milliseconds;
  size_t workspace_bytes;
  uint64_t id;
  int algorithm;
};

/// X(name, the header's name, value)
#define WEFT_ROCBLAS_CONSTANTS(X)                             \
  X(rocblas_as_stored, rocblas_operation_none, 111)           \
  X(rocblas_transposed, rocblas_operation_transpose, 112)     \
  X(rocblas_f16, rocblas_datatype_f16_r, 150)                 \
  X(rocblas_f32, rocblas_datatype_f32_r, 151)                 \
  X(rocblas_f64, rocblas_datatype_f64_r, 152)                 \
  X(rocblas_bf16, rocblas_datatype_bf16_r, 168)               \
  X(rocblas_needs_more, rocblas_status_size_increased, 9)     \
  X(rocblas_needs_no_more, rocblas_status_size_unchanged, 10) \
  X(rocblas_without_atomics, rocblas_atomics_not_allowed, 0)  \
  X(rocblas_own_choice, rocblas_gemm_algo_standard, 0)

#define WEFT_MIOPEN_CONSTANTS(X)                                      \
  X(miopen_f16, miopenHalf, 0)                                        \
  X(miopen_f32, miopenFloat, 1)                                       \
  X(miopen_bf16, miopenBFloat16, 5)                                   \
  X(miopen_correlation, miopenConvolution, 0)                         \
  X(miopen_deterministic, MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 1) \
  X(miopen_implicit_gemm, miopenConvolutionAlgoImplicitGEMM, 5)

/// Those that came after MIOpen 3.5.0.
#define WEFT_LATER_MIOPEN_CONSTANTS(X)                   \
  X(miopen_math, MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE, 3) \
  X(miopen_without_tf32, miopenMathPedantic, 1)

WEFT_ROCBLAS_CONSTANTS(WEFT_CUDA_CONSTANT)
WEFT_MIOPEN_CONSTANTS(WEFT_CUDA_CONSTANT)
WEFT_LATER_MIOPEN_CONSTANTS(WEFT_CUDA_CONSTANT)

/// X(name, symbol, signature)
#define WEFT_ROCBLAS_FUNCTIONS(X)                                                                         \
  X(error_text, rocblas_status_to_string, const char*(Status))                                            \
  X(create, rocblas_create_handle, Status(Blas**))                                                        \
  X(destroy, rocblas_destroy_handle, Status(Blas*))                                                       \
  X(set_stream, rocblas_set_stream, Status(Blas*, CuStream*))                                             \
  X(set_atomics, rocblas_set_atomics_mode, Status(Blas*, int))                                            \
  X(set_workspace, rocblas_set_workspace, Status(Blas*, void*, size_t))                                   \
  X(start_query, rocblas_start_device_memory_size_query, Status(Blas*))                                   \
  X(stop_query, rocblas_stop_device_memory_size_query, Status(Blas*, size_t*))                            \
  X(gemm, rocblas_gemm_strided_batched_ex,                                                                \
    Status(Blas*, int, int, int, int, int, const void*, const void*, int, int, int64_t, const void*, int, \
           int, int64_t, const void*, const void*, int, int, int64_t, void*, int, int, int64_t, int, int, \
           int, int32_t, uint32_t))

/// The three directions of a convolution have the same functions. Each takes two tensors and makes a third.
using FindSolutions = Status(Dnn*, MiopenTensor*, MiopenTensor*, MiopenConvolution*, MiopenTensor*, size_t,
                             size_t*, Solution*);
using CompileSolution = Status(Dnn*, MiopenTensor*, MiopenTensor*, MiopenConvolution*, MiopenTensor*,
                               uint64_t);
using RunSolution = Status(Dnn*, MiopenTensor*, const void*, MiopenTensor*, const void*, MiopenConvolution*,
                           MiopenTensor*, void*, void*, size_t, uint64_t);

#define WEFT_MIOPEN_FUNCTIONS(X)                                                                    \
  X(error_text, miopenGetErrorString, const char*(Status))                                          \
  X(version, miopenGetVersion, Status(size_t*, size_t*, size_t*))                                   \
  X(create, miopenCreateWithStream, Status(Dnn**, CuStream*))                                       \
  X(destroy, miopenDestroy, Status(Dnn*))                                                           \
  X(create_tensor, miopenCreateTensorDescriptor, Status(MiopenTensor**))                            \
  X(set_tensor, miopenSetTensorDescriptor, Status(MiopenTensor*, int, int, const int*, const int*)) \
  X(destroy_tensor, miopenDestroyTensorDescriptor, Status(MiopenTensor*))                           \
  X(create_convolution, miopenCreateConvolutionDescriptor, Status(MiopenConvolution**))             \
  X(set_window, miopenInitConvolutionNdDescriptor,                                                  \
    Status(MiopenConvolution*, int, const int*, const int*, const int*, int))                       \
  X(set_groups, miopenSetConvolutionGroupCount, Status(MiopenConvolution*, int))                    \
  X(set_attribute, miopenSetConvolutionAttribute, Status(MiopenConvolution*, int, int))             \
  X(destroy_convolution, miopenDestroyConvolutionDescriptor, Status(MiopenConvolution*))            \
  X(find_forward, miopenConvolutionForwardGetSolution, FindSolutions)                               \
  X(compile_forward, miopenConvolutionForwardCompileSolution, CompileSolution)                      \
  X(run_forward, miopenConvolutionForwardImmediate, RunSolution)                                    \
  X(find_image, miopenConvolutionBackwardDataGetSolution, FindSolutions)                            \
  X(compile_image, miopenConvolutionBackwardDataCompileSolution, CompileSolution)                   \
  X(run_image, miopenConvolutionBackwardDataImmediate, RunSolution)                                 \
  X(find_filter, miopenConvolutionBackwardWeightsGetSolution, FindSolutions)                        \
  X(compile_filter, miopenConvolutionBackwardWeightsCompileSolution, CompileSolution)               \
  X(run_filter, miopenConvolutionBackwardWeightsImmediate, RunSolution)

struct RocblasApi {
  SharedLibrary library;
  WEFT_ROCBLAS_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

struct MiopenApi {
  SharedLibrary library;
  WEFT_MIOPEN_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

}  // namespace weft::gpu::hip
