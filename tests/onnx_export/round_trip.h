#pragma once

#include "support/cases.h"

namespace weft::testing {

/// A graph of the case's function, with the inputs "operand0", ... and the outputs "result0", ...
Graph graph_of(const Function& function, const Tensors& operands, const std::vector<Source>& sources = {});

/// Exports the case, imports it again and checks the interpreter's results of that.
///
/// If `WEFT_TEST_ONNX` names a folder, the model is left there instead, with the case's data in a safetensors
/// file, for `tools/check-models` to give to ONNX Runtime.
void check_round_trip(const Case& each);

/// Checks that the export fails with this reason.
void check_refused(const Case& each, std::string_view reason);

}  // namespace weft::testing
