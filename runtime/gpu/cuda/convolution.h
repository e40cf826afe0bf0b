#pragma once

// The arguments of a library's convolution, or of the gradient of its image or its filter. Shapes are [batch
// or feature channels, channels, 2 or 3 spatial axes], and in memory the channels come last. The attributes
// are `strides`, `padding` at both ends, `dilations` and `groups`.

#include <optional>

#include "weft/runtime/artifact.h"

namespace weft::gpu::cuda {

/// Where a call has each of its tensors. They are numbered as its operands are: the inputs, then the result.
struct ConvolutionRoles {
  explicit ConvolutionRoles(const artifact::Call& call);

  size_t image = 0, filter = 1, features, result;
  std::optional<size_t> bias, residual;
};

const artifact::StridedTensor& tensor_of(const artifact::Call& call, size_t operand);

/// Throws unless the call is one of those, of floats.
void verify_convolution(const artifact::Call& call);

}  // namespace weft::gpu::cuda
