#pragma once

#include "weft/runtime/artifact.h"

namespace weft::artifact {

bool overlap(const Operand& a, const Operand& b);

/// Throws unless each tensor lies within its operand, and no result overlaps another tensor.
void verify_tensors(const Call& call);

/// Whether it has the elements of its operand from the first on, in row-major order.
bool is_dense(const StridedTensor& tensor);

/// The strides of a dense [batch, channels, spatial...] whose channels come last in memory.
Shape channels_last_strides(const Shape& shape);

}  // namespace weft::artifact
