#pragma once

#include "device/cuda/api.h"
#include "weft/runtime/artifact.h"

namespace weft::gpu::cuda {

// The stream's context must be current for each of these. They return cuBLAS's status.

/// Makes a handle work on one stream, which with its own workspace gives the same bits on every run. Nothing
/// is rounded to TF32, and partial sums keep their width.
Status configure(Blas* blas, Queue* stream);

/// A verified product without an empty extent.
Status multiply(Blas* blas, const artifact::Gemm& gemm, Pointer lhs, Pointer rhs, Pointer result);

}  // namespace weft::gpu::cuda
