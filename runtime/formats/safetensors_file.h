#pragma once

// One safetensors file: the length of a JSON header, the header, and the tensors' bytes.

#include <functional>
#include <nlohmann/json.hpp>

#include "weft/io.h"
#include "weft/runtime/files.h"

namespace weft::safetensors {

using Json = nlohmann::json;

/// Parses an object in which no key stands twice. Messages call it "the `what`".
Json parse_object(const std::string& text, std::string_view what);

/// `is_wanted` is asked once about each tensor.
TensorMap load_file(const std::filesystem::path& path, const TensorFilter& is_wanted,
                    const LoadSafetensorsOptions& options);
SafetensorsMetadata load_metadata(const std::filesystem::path& path);
/// Leaves the commit to the caller. `path` is for messages.
void write_file(files::AtomicWriter& file, const std::filesystem::path& path, const TensorMap& tensors,
                const SafetensorsMetadata& metadata);

}  // namespace weft::safetensors
