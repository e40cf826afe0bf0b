#pragma once

#include <filesystem>

#include "writer.h"

namespace weft::onnx::exporter {

/// Writes the model, and its larger initializers beside it if that is wanted or they do not fit.
void write_files(Draft draft, const std::filesystem::path& path, bool external_data);

}  // namespace weft::onnx::exporter
