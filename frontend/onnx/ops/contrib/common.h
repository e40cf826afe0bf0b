#pragma once

// What the ops of ONNX Runtime's own domain share. Most are a few of ONNX's in one node.

#include "ops/common.h"

namespace weft::onnx {

/// The results of one of ONNX's ops on other inputs, as a step of this node.
Results apply_op(const Node& node, const std::string& op, Data inputs, Attributes attributes = {});

/// Throws if the node has this input, which `name` names.
void refuse_input(const Node& node, size_t input, std::string_view name);
/// Throws if an integer attribute has another value than `usual`.
void refuse_unless(const Node& node, const std::string& attribute, int64_t usual);

/// `x`, plus the node's input if it has that.
Value with_bias(const Value& x, const Node& node, size_t input);

/// The outputs of Attention or QAttention, from the queries, keys and values side by side. The others are
/// positions of inputs.
Results attend_to_projection(const Node& node, const Value& projection, size_t mask, size_t past,
                             std::optional<size_t> bias);

}  // namespace weft::onnx
