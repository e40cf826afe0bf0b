#pragma once

// The ops that weft imports. Each file of this folder lists one family, and a lowering asks for the opset
// where versions differ.

#include "definition.h"

namespace weft::onnx {

struct Op {
  std::string_view name;
  /// All that any version has, between spaces. A node with another is refused.
  std::string_view attributes;
  Lowering lowering;
  /// In place of a lowering, for an op that deals in shapes, sequences or graphs.
  Data (*handler)(const Node&) = nullptr;
};
using Ops = std::vector<Op>;

/// Null if weft lacks it.
const Op* find_op(std::string_view name);
std::string why_missing(std::string_view name);
/// For an op whose formula has its inputs' sizes as numbers: the first axis from which on those must be
/// fixed.
std::optional<int64_t> first_fixed_axis(std::string_view name);
bool is_elementwise(std::string_view name);

Ops attention_ops();
Ops control_flow_ops();
Ops convolution_ops();
Ops creation_ops();
Ops elementwise_ops();
Ops indexing_ops();
Ops linear_ops();
Ops ml_ops();
Ops movement_ops();
Ops normalization_ops();
Ops pooling_ops();
Ops quantization_ops();
Ops random_ops();
Ops recurrent_ops();
Ops reduction_ops();
Ops resize_ops();
Ops sampling_ops();
Ops selection_ops();
Ops sequence_ops();
Ops signal_ops();
Ops tree_ops();

// ONNX Runtime's own, in contrib/.
Ops contrib_attention_ops();
Ops contrib_fused_ops();
Ops contrib_integer_ops();
Ops contrib_normalization_ops();
Ops contrib_packed_ops();

}  // namespace weft::onnx
