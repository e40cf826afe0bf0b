#pragma once

#include "ops/common.h"

namespace weft::onnx {

/// `x` times the weights of all the gates, which are one direction of the node's input.
using GateProduct = Value (*)(const Node& node, size_t input, int64_t direction, const Value& x);

/// As the node LSTM.
Results lstm(const Node& node, GateProduct product);

}  // namespace weft::onnx
