#pragma once

// One safetensors file: the length of a JSON header, the header, and the tensors' bytes.

#include <nlohmann/json.hpp>

#include "weft/io.h"

namespace weft::safetensors {

using Json = nlohmann::json;

/// Parses an object in which no key stands twice. Messages call it "the `what`".
Json parse_object(const std::string& text, std::string_view what);

TensorMap load_file(const std::filesystem::path& path, const LoadSafetensorsOptions& options);
SafetensorsMetadata load_metadata(const std::filesystem::path& path);
void save_file(const std::filesystem::path& path, const TensorMap& tensors,
               const SafetensorsMetadata& metadata);

}  // namespace weft::safetensors
