#pragma once

#include "model.h"

namespace weft::cli {

/// `Model(options, inputs, may_pad)`, with progress while it loads and a suggestion for a misspelt entry or
/// input.
Model load_model(const ModelOptions& options, const TensorMap& inputs = {}, bool may_pad = false);

}  // namespace weft::cli
