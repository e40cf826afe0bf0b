#pragma once

#include <filesystem>
#include <string>

#include "weft/graph.h"

namespace weft::onnx {

/// What `save` writes, and how.
struct SaveOptions {
  /// The entry to export. It may be empty if the graph has only one.
  std::string entry;
  /// Whether the weights go to a file beside the model, named as it is with ".data" added. They do so anyway
  /// when the model would pass ONNX's limit of 2 GiB.
  bool external_data = false;
  /// Whether a max pool is spelled out in slower ops that pass on NaN and minus infinity, as weft does. ONNX
  /// leaves that open for `MaxPool`, and ONNX Runtime drops both.
  bool exact_max_pools = false;
};

/// Writes one entry as an ONNX model, with the current values of its variables. Throws an `Error` that lists
/// everything that ONNX cannot express, and then writes nothing.
///
///     Graph graph;
///     graph.output("logits", model(graph.input("image", f32, {1, 3, 224, 224})));
///     onnx::save(graph, "model.onnx");
void save(const Graph& graph, const std::filesystem::path& path, const SaveOptions& options = {});

}  // namespace weft::onnx
