#pragma once

// The arguments of a call of any BLAS library, which multiplies [batches, rows, depth] by [batches, depth,
// columns], each with its rows or its columns contiguous, into a dense result.

#include "gpu/device.h"

namespace weft::gpu::cuda {

/// A tensor in the words of BLAS.
struct Layout {
  explicit Layout(const artifact::StridedTensor& tensor)
      : is_transposed(tensor.strides[2] != 1 || tensor.strides[1] < tensor.shape[2]),
        batches(tensor.shape[0]),
        lines(tensor.shape[is_transposed ? 2 : 1]),
        length(tensor.shape[is_transposed ? 1 : 2]),
        pitch(tensor.strides[is_transposed ? 2 : 1]),
        batch_stride(tensor.strides[0]) {}

  bool is_transposed;  ///< whether its columns are the contiguous lines, and not its rows
  int64_t batches, lines, length, pitch, batch_stride;
};

/// Its first element.
void* start_of(Address operand, const artifact::StridedTensor& tensor);

/// Throws unless the call is such a product of floats, and returns the type of the sums.
DType verify_product(const artifact::Call& call);

}  // namespace weft::gpu::cuda
