#pragma once

// The passes for narrow types, in their order. They run once convolutions are matmuls.

#include <set>

#include "weft/ir/quantize.h"
#include "weft/passes/passes.h"

namespace weft::passes {

/// The names of the variables whose every number a pass has rounded.
using Rounded = std::set<std::string>;

/// Puts each weight of a matmul or a gather that the entry does not assign behind a `weft.dequantize`. A
/// run fails if one overflows f16, as it may once it has been set anew.
Rounded quantize_weights(ir::Module& module, const ir::Encoding& encoding);

/// Rounds the f32 operands of matmuls to `dtype`, and on a GPU those of attention over many queries.
Rounded mix_precision(ir::Module& module, DType dtype, Processor processor = Processor::cpu);

/// Replaces each `weft.dequantize` by its definition. A matmul or a gather gets a copy of its own, which
/// stays in its kernel. With `pack_weights` the codes of a matmul's weight are stored in panels.
void lower_dequantize(ir::Module& module, bool pack_weights = true);

}  // namespace weft::passes
