#pragma once

#include <filesystem>

#include "weft/tensor.h"

namespace weft {

// A writer's file appears whole or not at all. A reader throws an `Error` that names the file and the fault.

/// Reads a NumPy `.npy` file of either byte order, row-major or column-major.
Tensor load_npy(const std::filesystem::path& path);
/// Writes a NumPy `.npy` file. Throws for the element types that NumPy lacks: bf16 and FP8.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

/// Reads every tensor of a safetensors file.
TensorMap load_safetensors(const std::filesystem::path& path);
/// Writes a safetensors file.
void save_safetensors(const std::filesystem::path& path, const TensorMap& tensors);

}  // namespace weft
