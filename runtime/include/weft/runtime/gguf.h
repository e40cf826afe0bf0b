#pragma once

// llama.cpp's files: metadata, and tensors of floats or of quantised blocks.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "weft/runtime/json.h"
#include "weft/tensor.h"

namespace weft::gguf {

struct Stored {
  Shape shape;  ///< outermost first
  /// The type of its blocks, such as "Q4_K". It is empty for floats.
  std::string_view blocks;
  /// Floats in that shape, or else u8[rows..., blocks in a row, bytes in a block].
  Tensor data;
};

struct File {
  Json metadata;
  std::map<std::string, Stored> tensors;
};

/// Whether a file starts as one does, or else is named as one.
bool is_gguf(const std::filesystem::path& path);

Json read_metadata(const std::filesystem::path& path);
/// Given the first of several parts, it reads them all. Without `copy` the tensors are mapped.
File read(const std::filesystem::path& path, bool copy);

}  // namespace weft::gguf
