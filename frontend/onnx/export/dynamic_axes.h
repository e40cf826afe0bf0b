#pragma once

// A bounded axis is one of ONNX's dynamic ones. The model pads its inputs to their bounds, computes there as
// weft does, and cuts its outputs to their lengths.

#include "weft/ir/module.h"
#include "writer.h"

namespace weft::onnx::exporter {

/// Makes the entry return the length of each bound that is not given, after its outputs. Returns the
/// signature that its callers see.
Signature return_lengths(ir::Function entry);

/// The entry's arguments, from the model's inputs.
Wires padded_inputs(Writer& writer, const Signature& signature);
/// The model's outputs, from the arguments and the results of an entry that `return_lengths` has changed.
Wires trimmed_outputs(Writer& writer, const Signature& signature, const Wires& arguments, Wires results);

}  // namespace weft::onnx::exporter
