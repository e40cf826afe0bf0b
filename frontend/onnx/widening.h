#pragma once

// For `ImportOptions::widen_f16`.

#include "importer.h"

namespace weft::onnx {

/// Builds a node of f16 again, in f32 from its inputs before they were rounded, and replaces its results.
/// Those that it had only say which are f16. A node that cannot be built so keeps them.
void redo_in_f32(const Invocation& invocation, Data& results);

}  // namespace weft::onnx
