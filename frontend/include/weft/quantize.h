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

/// Numbers as unsigned levels of a few bits, with a scale and an offset for each block along the last axis.
/// That axis is a multiple of 32, and a block is 16 long or a multiple of 32.
struct QuantizedBlocks {
  Value levels;  ///< one in each u8, whose other bits do not count
  int64_t bits;  ///< 4, 5, 6 or 8
  /// Its last axis counts the blocks. If it is a `dequantize`, only its codes and their scales are stored.
  Value scales;
  /// Shaped and stored as the scales. Without them, levels count from the middle of their range.
  std::optional<Value> offsets;
};

/// Fits blocks of 32 to `x`, whose last axis is a channel, as `WeightType::int4` does. `importance` says how
/// much an error counts at each position of that axis. By default it is estimated from `x`.
QuantizedBlocks quantize_blocks(const Operand& x, int64_t bits,
                                const std::optional<Operand>& importance = {});

/// `levels * scales + offsets`, as f32. Where these are weights, only their bits are stored, packed for the
/// matmuls and gathers that read them.
Value dequantize(const QuantizedBlocks& blocks);

}  // namespace weft
