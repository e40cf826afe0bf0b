#pragma once

// The parts of cuDNN 9 that weft calls. A test compares them with NVIDIA's headers.

#include "gpu/cuda/api.h"

namespace weft::gpu::cuda {

struct Dnn;
struct DnnTensor;
struct DnnFilter;
struct DnnConvolution;

#define WEFT_CUDNN_CONSTANTS(X)                                            \
  X(dnn_f32, CUDNN_DATA_FLOAT, 0)                                          \
  X(dnn_f64, CUDNN_DATA_DOUBLE, 1)                                         \
  X(dnn_f16, CUDNN_DATA_HALF, 2)                                           \
  X(dnn_bf16, CUDNN_DATA_BFLOAT16, 9)                                      \
  X(dnn_channels_last, CUDNN_TENSOR_NHWC, 1)                               \
  X(dnn_correlation, CUDNN_CROSS_CORRELATION, 1)                           \
  X(dnn_default_math, CUDNN_DEFAULT_MATH, 0)                               \
  X(dnn_tensor_cores, CUDNN_TENSOR_OP_MATH, 1)                             \
  X(dnn_plain_math, CUDNN_FMA_MATH, 3)                                     \
  X(dnn_implicit_gemm, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0)        \
  X(dnn_indexed_gemm, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1) \
  X(dnn_ordered_image, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1)               \
  X(dnn_ordered_filter, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1)

WEFT_CUDNN_CONSTANTS(WEFT_CUDA_CONSTANT)

#define WEFT_CUDNN_FUNCTIONS(X)                                                                              \
  X(error_text, cudnnGetErrorString, const char*(Status))                                                    \
  X(cuda_version, cudnnGetCudartVersion, size_t())                                                           \
  X(create, cudnnCreate, Status(Dnn**))                                                                      \
  X(destroy, cudnnDestroy, Status(Dnn*))                                                                     \
  X(set_stream, cudnnSetStream, Status(Dnn*, CuStream*))                                                     \
  X(create_tensor, cudnnCreateTensorDescriptor, Status(DnnTensor**))                                         \
  X(destroy_tensor, cudnnDestroyTensorDescriptor, Status(DnnTensor*))                                        \
  X(set_tensor, cudnnSetTensorNdDescriptor, Status(DnnTensor*, int, int, const int*, const int*))            \
  X(create_filter, cudnnCreateFilterDescriptor, Status(DnnFilter**))                                         \
  X(destroy_filter, cudnnDestroyFilterDescriptor, Status(DnnFilter*))                                        \
  X(set_filter, cudnnSetFilterNdDescriptor, Status(DnnFilter*, int, int, int, const int*))                   \
  X(create_convolution, cudnnCreateConvolutionDescriptor, Status(DnnConvolution**))                          \
  X(destroy_convolution, cudnnDestroyConvolutionDescriptor, Status(DnnConvolution*))                         \
  X(set_convolution, cudnnSetConvolutionNdDescriptor,                                                        \
    Status(DnnConvolution*, int, const int*, const int*, const int*, int, int))                              \
  X(set_groups, cudnnSetConvolutionGroupCount, Status(DnnConvolution*, int))                                 \
  X(set_math, cudnnSetConvolutionMathType, Status(DnnConvolution*, int))                                     \
  X(features_workspace, cudnnGetConvolutionForwardWorkspaceSize,                                             \
    Status(Dnn*, DnnTensor*, DnnFilter*, DnnConvolution*, DnnTensor*, int, size_t*))                         \
  X(image_workspace, cudnnGetConvolutionBackwardDataWorkspaceSize,                                           \
    Status(Dnn*, DnnFilter*, DnnTensor*, DnnConvolution*, DnnTensor*, int, size_t*))                         \
  X(filter_workspace, cudnnGetConvolutionBackwardFilterWorkspaceSize,                                        \
    Status(Dnn*, DnnTensor*, DnnTensor*, DnnConvolution*, DnnFilter*, int, size_t*))                         \
  X(features, cudnnConvolutionForward,                                                                       \
    Status(Dnn*, const void*, DnnTensor*, const void*, DnnFilter*, const void*, DnnConvolution*, int, void*, \
           size_t, const void*, DnnTensor*, void*))                                                          \
  X(image, cudnnConvolutionBackwardData,                                                                     \
    Status(Dnn*, const void*, DnnFilter*, const void*, DnnTensor*, const void*, DnnConvolution*, int, void*, \
           size_t, const void*, DnnTensor*, void*))                                                          \
  X(filter, cudnnConvolutionBackwardFilter,                                                                  \
    Status(Dnn*, const void*, DnnTensor*, const void*, DnnTensor*, const void*, DnnConvolution*, int, void*, \
           size_t, const void*, DnnFilter*, void*))

struct CudnnApi {
  SharedLibrary library;
  WEFT_CUDNN_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

/// Loads it the first time, and throws if it cannot.
const CudnnApi& cudnn();
/// Call it before `create`. Throws if this build of cuDNN does not suit the driver, or lacks its cuBLASLt.
void load_dependencies(const CudnnApi& api);

}  // namespace weft::gpu::cuda
