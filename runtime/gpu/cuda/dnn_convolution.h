#pragma once

// A call of cuDNN, which convolution.h and cudnn.cpp define, as an operation graph.

#include "gpu/cuda/convolution.h"
#include "gpu/cuda/dnn_backend.h"
#include "weft/runtime/artifact.h"

namespace weft::gpu::cuda {

/// Names an operand in the graph and in a variant pack.
inline int64_t uid_of(size_t operand) { return static_cast<int64_t>(operand) + 1; }

DnnGraph describe_convolution(DnnDescriptors& descriptors, const artifact::Call& call);

}  // namespace weft::gpu::cuda
