#pragma once

// The part of CLBlast that weft calls. A test compares it with clblast_c.h.

#include "gpu/opencl/api.h"

namespace weft::gpu::opencl {

/// X(name, the header's name, value)
#define WEFT_CLBLAST_CONSTANTS(X)          \
  X(row_major, CLBlastLayoutRowMajor, 101) \
  X(as_stored, CLBlastTransposeNo, 111)    \
  X(transposed, CLBlastTransposeYes, 112)

#define WEFT_CLBLAST_CONSTANT(name, symbol, value) inline constexpr int name = value;
WEFT_CLBLAST_CONSTANTS(WEFT_CLBLAST_CONSTANT)
#undef WEFT_CLBLAST_CONSTANT

/// X(the header's name, value), for those that are not OpenCL's own and that a valid call can give
#define WEFT_CLBLAST_ERRORS(X)          \
  X(CLBlastInvalidLocalMemUsage, -2046) \
  X(CLBlastNoDoublePrecision, -2044)    \
  X(CLBlastDatabaseError, -2041)

/// Each matrix is a buffer, its first element and its pitch. The scratch memory comes last.
template <class Float>
using Gemm = Status(int, int, int, size_t, size_t, size_t, Float, Memory*, size_t, size_t, Memory*, size_t,
                    size_t, Float, Memory*, size_t, size_t, CommandQueue**, Event**, Memory*);
using ScratchSize = Status(int, int, int, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t,
                           size_t, CommandQueue**, size_t*);

/// X(name, symbol, signature)
#define WEFT_CLBLAST_FUNCTIONS(X)                         \
  X(gemm_f32, CLBlastSgemmWithTempBuffer, Gemm<float>)    \
  X(gemm_f64, CLBlastDgemmWithTempBuffer, Gemm<double>)   \
  X(scratch_f32, CLBlastSGemmTempBufferSize, ScratchSize) \
  X(scratch_f64, CLBlastDGemmTempBufferSize, ScratchSize)

struct ClblastApi {
  SharedLibrary library;
  WEFT_CLBLAST_FUNCTIONS(WEFT_DRIVER_FUNCTION)
};

}  // namespace weft::gpu::opencl
