#pragma once

// Which versions of the ops weft knows.

#include "definition.h"

namespace weft::onnx {

/// Why weft cannot tell what a node means in the opset that its model imports, if it cannot.
std::optional<std::string> unknown_version(const Operation& operation, const Opsets& opsets);

}  // namespace weft::onnx
