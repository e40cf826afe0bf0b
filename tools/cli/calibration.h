#pragma once

// `weft compile --calibrate`.

#include "model.h"

namespace weft::cli {

/// The model's graph in int8, with the ranges that the samples in the files reach. Prints each layer's error.
Graph calibrated(const Model& model, const RunOptions& files, const std::vector<std::string>& keep_float);

}  // namespace weft::cli
