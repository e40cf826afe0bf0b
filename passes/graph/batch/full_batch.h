#pragma once

#include "weft/ir/module.h"

namespace weft::passes {

/// Makes an entry whose batch has a length the graph for a full batch, without the masks of that axis.
/// Returns false, and changes nothing, if the size of an output's other axis needs the length.
bool fill_batch(const ir::Module& module, ir::Function entry);

}  // namespace weft::passes
