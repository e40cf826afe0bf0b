#pragma once

// Tells masks and tables, which a formula made, from learned weights. Each test gives up on learned numbers
// after the first few.

#include "weft/tensor.h"

namespace weft::onnx {

/// Zeros and one number that hides a score, or other biases among numbers too large to have been learned.
bool is_additive_mask(const Tensor& data);

/// A matrix, or several, of both zeros and ones and nothing else.
bool is_binary_mask(const Tensor& data);

/// The sines and cosines of positions, as they are added to tokens or rotate them.
bool is_sinusoidal(const Tensor& data);

}  // namespace weft::onnx
