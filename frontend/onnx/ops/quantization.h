#pragma once

// What the ops that make and take codes share.

#include "ops/common.h"

namespace weft::onnx {

/// An input of codes as floats. If a node made them, the gradient passes straight through its rounding.
Value levels_of(const Node& node, size_t input);
/// Whether this input is present, and not known to be all zeros.
bool has_zero_point(const Node& node, size_t input);
/// The node's first result: the nearest codes to numbers in units of their scale. Ties go to even. The rest
/// saturates, and gets no gradient.
Value rounded(const Node& node, const Value& steps, const Value& zero_point, DType dtype,
              int packed_bits = 0);

/// The ops that take codes, scales and zero points in place of floats.
Ops quantized_ops();

}  // namespace weft::onnx
