#pragma once

// The .npy format apart from where its bytes lie, for archives of such files.

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "weft/tensor.h"

namespace weft::npy {

/// Fills the span with the next bytes, of which there are that many.
using Source = std::function<void(std::span<std::byte>)>;

/// Reads a file of `size` bytes from its start to its end.
Tensor read(uint64_t size, const Source& source);

/// What precedes the elements of a tensor of this type. Throws if NumPy lacks the element type.
std::string header(const TensorType& type);

}  // namespace weft::npy
