#pragma once

// For weights that come quantised, or that you quantise yourself. `CompileOptions::weights` does it to a
// whole graph.

#include "weft/compile_options.h"
#include "weft/value.h"

namespace weft {

/// Numbers as small codes, and a scale for each block of them along the last axis.
struct Quantized {
  Value codes, scales;  ///< as `dequantize` takes them
};

/// The nearest codes to `x`, whose last axis is a channel. For int4 its extent is a multiple of 32.
Quantized quantize(const Operand& x, WeightType type);

/// Each code times its block's scale, as f32. The last axis of `scales` counts the blocks, which are equally
/// long. Codes are i8, a narrow float, or u8 for 4 bits: then byte `i` of a block of `n` bytes has element
/// `i` in its low half and element `n + i` in its high half, in two's complement. A matmul or a gather reads
/// the codes themselves, so the result takes no memory.
Value dequantize(const Operand& codes, const Operand& scales);

}  // namespace weft
