#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/tensor.h"

namespace weft {

// A writer's file appears whole or not at all. A reader throws an `Error` that names the file and the fault.

/// Reads a NumPy `.npy` file of either byte order, row-major or column-major.
Tensor load_npy(const std::filesystem::path& path);
/// Writes a NumPy `.npy` file. Throws for the element types that NumPy lacks: bf16 and FP8.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

/// A safetensors file's `__metadata__`.
using SafetensorsMetadata = std::map<std::string, std::string>;

/// Whether `load_safetensors` maps or copies.
struct LoadSafetensorsOptions {
  /// Whether the tensors are copied. With `false` the file is mapped: it is read as it is used, and may be
  /// renamed over or removed, but not written into, while they live. Writes to a tensor never reach the file.
  bool copy = true;
};

/// What `save_safetensors` writes beside the tensors, and how it shards them.
struct SaveSafetensorsOptions {
  /// Every shard gets a copy.
  SafetensorsMetadata metadata;
  /// The most bytes of tensors in one shard, by default 5 GB. A larger tensor has a shard to itself.
  std::optional<uint64_t> max_shard_bytes;
};

// A path that ends in ".json", as "model.safetensors.index.json" does, is the index of shards beside it.

/// Reads every tensor of a safetensors file, or of an index.
TensorMap load_safetensors(const std::filesystem::path& path, const LoadSafetensorsOptions& options = {});
/// Whether to read the tensor of this name. `is_readable` is false if weft lacks its element type.
using TensorFilter = std::function<bool(const std::string& name, bool is_readable)>;
/// Reads the tensors that `is_wanted` accepts. The others may have element types that weft lacks.
TensorMap load_safetensors_if(const std::filesystem::path& path, const TensorFilter& is_wanted,
                              const LoadSafetensorsOptions& options = {});
/// Reads the metadata of a safetensors file, or of an index's first shard.
SafetensorsMetadata load_safetensors_metadata(const std::filesystem::path& path);
/// Writes a safetensors file, or an index and its shards. They replace an earlier set at once.
///
///     save_safetensors("model.safetensors.index.json", weights, {.max_shard_bytes = 2'000'000'000});
void save_safetensors(const std::filesystem::path& path, const TensorMap& tensors,
                      const SaveSafetensorsOptions& options = {});

/// Throws if writing to `output` would replace one of a command's `inputs`, under whatever name or link.
void expect_not_an_input(const std::filesystem::path& output,
                         const std::vector<std::filesystem::path>& inputs);

}  // namespace weft
