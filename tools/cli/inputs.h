#pragma once

// The tensors that an entry is run on: from files, or made up.

#include <functional>
#include <vector>

#include "commands.h"

namespace weft::cli {

/// The tensor of each `--input`, and those of `--table`.
TensorMap read_inputs(const RunOptions& options);
/// The same, and lines for the message of a run that fails: a check in a graph cannot name a line of a CSV
/// file.
TensorMap read_inputs(const RunOptions& options, std::string& remarks);

/// The tensor for the input `name` in its type. Floats round. Throws for a value that the type cannot hold.
Tensor converted(const std::string& name, const Tensor& tensor, DType dtype);

/// `given` in the entry's order and types. Throws if one is missing.
std::vector<Tensor> order_inputs(const Signature& entry, const TensorMap& given);

/// `given` in the entry's order, with the missing ones made up, the same on every call: floats in [-1, 1) and
/// integers in [0, 128). A signature does not say which integers are valid indices, so their range is halved
/// for as long as `run` throws, down to 0 alone. A bounded axis has the size that the options give it. `run`
/// has succeeded once, on the result, when this returns.
std::vector<Tensor> complete_inputs(const Signature& entry, const TensorMap& given,
                                    const ModelOptions& options,
                                    const std::function<void(const std::vector<Tensor>&)>& run);

}  // namespace weft::cli
