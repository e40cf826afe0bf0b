#pragma once

#include "weft/ir/module.h"

namespace weft::onnx::exporter {

/// Rewrites the ops for which ONNX has no node, or ONNX Runtime no kernel, in those that the translator
/// knows. Afterwards no tensor is empty but the constants, inputs and outputs of bodies and of the entry.
void lower(ir::Module& module);

}  // namespace weft::onnx::exporter
