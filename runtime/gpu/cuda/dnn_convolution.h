#pragma once

// A call of cuDNN, which cudnn.cpp defines, as an operation graph.

#include <optional>

#include "gpu/cuda/dnn_backend.h"
#include "weft/runtime/artifact.h"

namespace weft::gpu::cuda {

/// Where a call has each of its tensors. They are numbered as its operands are: the inputs, then the result.
struct ConvolutionRoles {
  explicit ConvolutionRoles(const artifact::Call& call);

  size_t image = 0, filter = 1, features, result;
  std::optional<size_t> bias, residual;
};

const artifact::StridedTensor& tensor_of(const artifact::Call& call, size_t operand);

/// Names an operand in the graph and in a variant pack.
inline int64_t uid_of(size_t operand) { return static_cast<int64_t>(operand) + 1; }

DnnGraph describe_convolution(DnnDescriptors& descriptors, const artifact::Call& call);

}  // namespace weft::gpu::cuda
