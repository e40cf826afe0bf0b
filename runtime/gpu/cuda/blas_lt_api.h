#pragma once

// The parts of cuBLASLt that weft calls, as in CUDA 12 and 13. A test compares them with NVIDIA's headers.

#include "gpu/cuda/api.h"

namespace weft::gpu::cuda {

struct Lt;
struct LtProduct;
struct LtLayout;
struct LtPreference;

struct LtAlgorithm {
  uint64_t data[8];
};

struct LtCandidate {
  LtAlgorithm algorithm;
  size_t workspace_bytes;
  Status status;
  float waves;
  int reserved[4];
};

#define WEFT_CUBLAS_LT_CONSTANTS(X)                                      \
  X(lt_operation_a, CUBLASLT_MATMUL_DESC_TRANSA, 3)                      \
  X(lt_operation_b, CUBLASLT_MATMUL_DESC_TRANSB, 4)                      \
  X(lt_epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                       \
  X(lt_bias_pointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)               \
  X(lt_no_epilogue, CUBLASLT_EPILOGUE_DEFAULT, 1)                        \
  X(lt_bias, CUBLASLT_EPILOGUE_BIAS, 4)                                  \
  X(lt_gelu, CUBLASLT_EPILOGUE_GELU, 32)                                 \
  X(lt_gelu_bias, CUBLASLT_EPILOGUE_GELU_BIAS, 36)                       \
  X(lt_batches, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                   \
  X(lt_batch_stride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)     \
  X(lt_most_workspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)      \
  X(lt_reduction_schemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
  X(lt_alignment_a, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)       \
  X(lt_alignment_b, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)       \
  X(lt_alignment_c, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)       \
  X(lt_alignment_d, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)       \
  X(lt_reduce_in_compute_type, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

WEFT_CUBLAS_LT_CONSTANTS(WEFT_CUDA_CONSTANT)

#define WEFT_CUBLAS_LT_FUNCTIONS(X)                                                                        \
  X(error_text, cublasLtGetStatusString, const char*(Status))                                              \
  X(create, cublasLtCreate, Status(Lt**))                                                                  \
  X(destroy, cublasLtDestroy, Status(Lt*))                                                                 \
  X(create_product, cublasLtMatmulDescCreate, Status(LtProduct**, int, int))                               \
  X(destroy_product, cublasLtMatmulDescDestroy, Status(LtProduct*))                                        \
  X(set_product, cublasLtMatmulDescSetAttribute, Status(LtProduct*, int, const void*, size_t))             \
  X(create_layout, cublasLtMatrixLayoutCreate, Status(LtLayout**, int, uint64_t, uint64_t, int64_t))       \
  X(destroy_layout, cublasLtMatrixLayoutDestroy, Status(LtLayout*))                                        \
  X(set_layout, cublasLtMatrixLayoutSetAttribute, Status(LtLayout*, int, const void*, size_t))             \
  X(create_preference, cublasLtMatmulPreferenceCreate, Status(LtPreference**))                             \
  X(destroy_preference, cublasLtMatmulPreferenceDestroy, Status(LtPreference*))                            \
  X(set_preference, cublasLtMatmulPreferenceSetAttribute, Status(LtPreference*, int, const void*, size_t)) \
  X(find_algorithms, cublasLtMatmulAlgoGetHeuristic,                                                       \
    Status(Lt*, LtProduct*, LtLayout*, LtLayout*, LtLayout*, LtLayout*, LtPreference*, int, LtCandidate*,  \
           int*))                                                                                          \
  X(multiply, cublasLtMatmul,                                                                              \
    Status(Lt*, LtProduct*, const void*, const void*, LtLayout*, const void*, LtLayout*, const void*,      \
           const void*, LtLayout*, void*, LtLayout*, const LtAlgorithm*, void*, size_t, CuStream*))

struct CublasLtApi {
  SharedLibrary library;
  WEFT_CUBLAS_LT_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

/// Loads it the first time, and throws if it cannot.
const CublasLtApi& cublas_lt();

}  // namespace weft::gpu::cuda
