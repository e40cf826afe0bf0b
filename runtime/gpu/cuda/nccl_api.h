#pragma once

// The part of NCCL that weft calls. A test compares it with NVIDIA's header.

#include "gpu/cuda/api.h"

namespace weft::gpu::cuda {

struct NcclComm;

/// ncclUniqueId
struct NcclId {
  char bytes[128];
};

/// As `ncclGetVersion` counts.
inline constexpr int oldest_nccl = 21800;

/// X(name, the header's name, value)
#define WEFT_NCCL_CONSTANTS(X) \
  X(nccl_sum, ncclSum, 0)      \
  X(nccl_prod, ncclProd, 1)    \
  X(nccl_max, ncclMax, 2)      \
  X(nccl_min, ncclMin, 3)      \
  X(nccl_u8, ncclUint8, 1)     \
  X(nccl_i32, ncclInt32, 2)    \
  X(nccl_u32, ncclUint32, 3)   \
  X(nccl_i64, ncclInt64, 4)    \
  X(nccl_u64, ncclUint64, 5)   \
  X(nccl_f16, ncclFloat16, 6)  \
  X(nccl_f32, ncclFloat32, 7)  \
  X(nccl_f64, ncclFloat64, 8)  \
  X(nccl_bf16, ncclBfloat16, 9)

WEFT_NCCL_CONSTANTS(WEFT_CUDA_CONSTANT)

/// X(name, symbol, signature)
#define WEFT_NCCL_FUNCTIONS(X)                                                                     \
  X(version, ncclGetVersion, Status(int*))                                                         \
  X(error_text, ncclGetErrorString, const char*(Status))                                           \
  X(last_error, ncclGetLastError, const char*(NcclComm*))                                          \
  X(make_id, ncclGetUniqueId, Status(NcclId*))                                                     \
  X(join, ncclCommInitRank, Status(NcclComm**, int, NcclId, int))                                  \
  X(abort, ncclCommAbort, Status(NcclComm*))                                                       \
  X(async_error, ncclCommGetAsyncError, Status(NcclComm*, Status*))                                \
  X(all_reduce, ncclAllReduce, Status(const void*, void*, size_t, int, int, NcclComm*, CuStream*)) \
  X(all_gather, ncclAllGather, Status(const void*, void*, size_t, int, NcclComm*, CuStream*))      \
  X(broadcast, ncclBroadcast, Status(const void*, void*, size_t, int, int, NcclComm*, CuStream*))

struct NcclApi {
  SharedLibrary library;
  WEFT_NCCL_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

}  // namespace weft::gpu::cuda
