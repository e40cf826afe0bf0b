#pragma once

// Weights of a few bits with a scale and an offset for each block, and their products with bytes.

#include <optional>
#include <string>

#include "weft/ir/builder.h"

namespace weft::ir {

/// Levels are stored, and activations quantised, in runs of this many along the depth.
inline constexpr int64_t run_length = 32;

/// The operands of a `weft.dequantize_blocks`. The offsets may be null.
struct Blocks {
  Expr levels, scales, offsets;
  int64_t bits;
};

/// Why these cannot be its operands; empty if they can.
std::string blocks_problem(const TensorType& levels, const TensorType& scales,
                           const std::optional<TensorType>& offsets, int64_t bits);
/// Adds the composite.
Expr dequantize(const Blocks& blocks);
Expr define_dequantize(DequantizeBlocksOp op, Builder& b);

/// Encodes f32[..., channels, depth], whose depth is whole runs. It keeps the squared errors small, each
/// times the `importance` of its step of the depth; if that is null, it is estimated from the weights. The
/// scales and offsets are themselves bytes with a scale for each channel.
Blocks quantize_blocks(Expr x, int64_t bits, Expr importance);

/// Levels as memory holds them. `low` has their low four bits less 8, as the codes of a `weft.dequantize`.
/// `high` has the other bits, if there are any: for each run as many words of four bytes as a level has such
/// bits. Each byte of a word serves one of four neighbours, and holds the fields of several such fours, the
/// first lowest.
struct BitPlanes {
  static BitPlanes of(Expr levels, int64_t bits);

  int64_t depth() const { return 2 * low.shape().back(); }
  int64_t bits() const { return 4 + (high ? 8 * high.shape().back() / depth() : 0); }
  /// The weights, as an elementwise formula of what `decode` makes of the planes.
  Expr weights(Expr scales, Expr offsets, Expr (*decode)(Expr codes, Expr scales)) const;

  Expr low, high;
};

/// Rows as the first three operands of a `weft.block_matmul`.
struct ByteRows {
  /// `x` is f32, and its last axis whole runs. `block` is the weight's.
  static ByteRows of(Expr x, int64_t block);

  Expr codes, steps, sums;
};

Expr define_block_matmul(BlockMatmulOp op, Builder& b);

}  // namespace weft::ir
