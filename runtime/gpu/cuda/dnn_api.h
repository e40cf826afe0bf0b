#pragma once

// The parts of cuDNN 9's graph API that weft uses. A test compares them with NVIDIA's headers.

#include "gpu/cuda/api.h"

namespace weft::gpu::cuda {

struct Dnn;
/// cudnnBackendDescriptor_t
using DnnDescriptor = void*;

#define WEFT_CUDNN_VALUES(X)                                                         \
  X(dnn_f32, CUDNN_DATA_FLOAT, 0)                                                    \
  X(dnn_f64, CUDNN_DATA_DOUBLE, 1)                                                   \
  X(dnn_f16, CUDNN_DATA_HALF, 2)                                                     \
  X(dnn_bf16, CUDNN_DATA_BFLOAT16, 9)                                                \
  X(dnn_boolean, CUDNN_DATA_BOOLEAN, 11)                                             \
  X(dnn_correlation, CUDNN_CROSS_CORRELATION, 1)                                     \
  X(dnn_add, CUDNN_POINTWISE_ADD, 0)                                                 \
  X(dnn_relu, CUDNN_POINTWISE_RELU_FWD, 100)                                         \
  X(dnn_less_equal, CUDNN_POINTWISE_CMP_LE, 305)                                     \
  X(dnn_select, CUDNN_POINTWISE_BINARY_SELECT, 601)                                  \
  X(dnn_mode_a, CUDNN_HEUR_MODE_A, 3)                                                \
  X(dnn_mode_fallback, CUDNN_HEUR_MODE_FALLBACK, 2)                                  \
  X(dnn_note_tensor_core, CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                       \
  X(dnn_note_down_convert, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)              \
  X(dnn_note_reduced_precision, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2) \
  X(dnn_note_fft, CUDNN_NUMERICAL_NOTE_FFT, 3)                                       \
  X(dnn_note_nondeterministic, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4)             \
  X(dnn_note_winograd, CUDNN_NUMERICAL_NOTE_WINOGRAD, 5)                             \
  X(dnn_note_strict_nan, CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, 9)

/// The kinds of descriptor. A `map` is a pointwise operation on tensors.
#define WEFT_CUDNN_DESCRIPTORS(X)                                                            \
  X(dnn_tensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                                         \
  X(dnn_convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                                \
  X(dnn_pointwise, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0)                                    \
  X(dnn_forward, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                 \
  X(dnn_backward_data, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)     \
  X(dnn_backward_filter, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11) \
  X(dnn_map, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)                               \
  X(dnn_graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                                  \
  X(dnn_device, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, 38)                                     \
  X(dnn_heuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                  \
  X(dnn_config, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                                       \
  X(dnn_engine, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                                          \
  X(dnn_plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                    \
  X(dnn_pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)

/// The types of attributes' elements.
#define WEFT_CUDNN_TYPES(X)                                    \
  X(dnn_type_handle, CUDNN_TYPE_HANDLE, 0)                     \
  X(dnn_type_data_type, CUDNN_TYPE_DATA_TYPE, 1)               \
  X(dnn_type_bool, CUDNN_TYPE_BOOLEAN, 2)                      \
  X(dnn_type_int64, CUDNN_TYPE_INT64, 3)                       \
  X(dnn_type_float, CUDNN_TYPE_FLOAT, 4)                       \
  X(dnn_type_double, CUDNN_TYPE_DOUBLE, 5)                     \
  X(dnn_type_pointer, CUDNN_TYPE_VOID_PTR, 6)                  \
  X(dnn_type_convolution_mode, CUDNN_TYPE_CONVOLUTION_MODE, 7) \
  X(dnn_type_heuristics_mode, CUDNN_TYPE_HEUR_MODE, 8)         \
  X(dnn_type_note, CUDNN_TYPE_NUMERICAL_NOTE, 11)              \
  X(dnn_type_pointwise_mode, CUDNN_TYPE_POINTWISE_MODE, 14)    \
  X(dnn_type_descriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)

/// Each begins with the name of its descriptor.
#define WEFT_CUDNN_ATTRIBUTES(X)                                                                 \
  X(dnn_tensor_alignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                                 \
  X(dnn_tensor_type, CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                                           \
  X(dnn_tensor_shape, CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                                         \
  X(dnn_tensor_strides, CUDNN_ATTR_TENSOR_STRIDES, 903)                                          \
  X(dnn_tensor_uid, CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                                            \
  X(dnn_tensor_is_virtual, CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)                                    \
  X(dnn_convolution_type, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                                 \
  X(dnn_convolution_mode, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                                 \
  X(dnn_convolution_dilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                            \
  X(dnn_convolution_strides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                         \
  X(dnn_convolution_padding_after, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                    \
  X(dnn_convolution_padding_before, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                    \
  X(dnn_convolution_axes, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                              \
  X(dnn_pointwise_mode, CUDNN_ATTR_POINTWISE_MODE, 0)                                            \
  X(dnn_pointwise_type, CUDNN_ATTR_POINTWISE_MATH_PREC, 1)                                       \
  X(dnn_forward_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                      \
  X(dnn_forward_beta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                        \
  X(dnn_forward_convolution, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)            \
  X(dnn_forward_image, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                          \
  X(dnn_forward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                         \
  X(dnn_forward_features, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                       \
  X(dnn_backward_data_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706)               \
  X(dnn_backward_data_beta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)                 \
  X(dnn_backward_data_convolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708)     \
  X(dnn_backward_data_image, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710)                  \
  X(dnn_backward_data_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)                  \
  X(dnn_backward_data_features, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)               \
  X(dnn_backward_filter_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712)           \
  X(dnn_backward_filter_beta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)             \
  X(dnn_backward_filter_convolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714) \
  X(dnn_backward_filter_image, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)               \
  X(dnn_backward_filter_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715)             \
  X(dnn_backward_filter_features, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)           \
  X(dnn_map_pointwise, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)                        \
  X(dnn_map_first, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751)                                    \
  X(dnn_map_second, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752)                                   \
  X(dnn_map_condition, CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 758)                                \
  X(dnn_map_result, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753)                                   \
  X(dnn_graph_operations, CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                                    \
  X(dnn_device_handle, CUDNN_ATTR_DEVICEPROP_HANDLE, 2701)                                       \
  X(dnn_heuristics_mode, CUDNN_ATTR_ENGINEHEUR_MODE, 200)                                        \
  X(dnn_heuristics_graph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                            \
  X(dnn_heuristics_device, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, 204)                                \
  X(dnn_heuristics_results, CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                                  \
  X(dnn_config_engine, CUDNN_ATTR_ENGINECFG_ENGINE, 300)                                         \
  X(dnn_engine_notes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                                    \
  X(dnn_plan_config, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                               \
  X(dnn_plan_device, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, 407)                                  \
  X(dnn_plan_workspace_bytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                     \
  X(dnn_pack_uids, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                     \
  X(dnn_pack_pointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                              \
  X(dnn_pack_workspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)

#define WEFT_CUDNN_CONSTANTS(X) \
  WEFT_CUDNN_VALUES(X) WEFT_CUDNN_DESCRIPTORS(X) WEFT_CUDNN_TYPES(X) WEFT_CUDNN_ATTRIBUTES(X)

WEFT_CUDNN_CONSTANTS(WEFT_CUDA_CONSTANT)

#define WEFT_CUDNN_FUNCTIONS(X)                                                               \
  X(error_text, cudnnGetErrorString, const char*(Status))                                     \
  X(version, cudnnGetVersion, size_t())                                                       \
  X(cuda_version, cudnnGetCudartVersion, size_t())                                            \
  X(create, cudnnCreate, Status(Dnn**))                                                       \
  X(destroy, cudnnDestroy, Status(Dnn*))                                                      \
  X(set_stream, cudnnSetStream, Status(Dnn*, CuStream*))                                      \
  X(create_descriptor, cudnnBackendCreateDescriptor, Status(int, DnnDescriptor*))             \
  X(destroy_descriptor, cudnnBackendDestroyDescriptor, Status(DnnDescriptor))                 \
  X(set, cudnnBackendSetAttribute, Status(DnnDescriptor, int, int, int64_t, const void*))     \
  X(finalize, cudnnBackendFinalize, Status(DnnDescriptor))                                    \
  X(get, cudnnBackendGetAttribute, Status(DnnDescriptor, int, int, int64_t, int64_t*, void*)) \
  X(execute, cudnnBackendExecute, Status(Dnn*, DnnDescriptor, DnnDescriptor))

struct CudnnApi {
  SharedLibrary library;
  WEFT_CUDNN_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

/// 9.8 is the first with a descriptor of a device, which replaces the deprecated handles of graphs and plans.
inline constexpr size_t oldest_cudnn = 90800;

/// Loads it the first time, and throws if it cannot.
const CudnnApi& cudnn();
/// Call it before `create`. Throws if this build of cuDNN is too old, does not suit the driver, or lacks its
/// cuBLASLt.
void load_dependencies(const CudnnApi& api);

}  // namespace weft::gpu::cuda
