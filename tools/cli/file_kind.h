#pragma once

// Tells a file by its first bytes. Its extension counts only where those say nothing: for a damaged file,
// whose own reader has the best message, and for a pipe, which can be read only once.

#include <cstdint>
#include <filesystem>
#include <string>

namespace weft::cli {

enum class ModelKind : uint8_t { onnx, artifact, graph_text };
ModelKind model_kind(const std::filesystem::path& path);

enum class InputKind : uint8_t { npy, safetensors, csv };
InputKind input_kind(const std::filesystem::path& path);

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

}  // namespace weft::cli
