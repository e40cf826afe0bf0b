#pragma once

// Weights that are quantised in blocks. Each is a formula of a `dequantize`, which the matmul or the gather
// that reads it computes on the way, so that only the codes take memory.

#include "ops/common.h"

namespace weft::onnx {

/// The fields of `bits` bits along the last axis of some bytes, the lowest first, each as a u8.
Value bit_fields(const Value& bytes, int bits);

/// Integers of `bits` bits, one in each i8 or u8 of a matrix, as f32s that are read from packed codes.
/// Unsigned ones come out less by half their range.
Value centred_levels(const Value& codes, int bits);

/// Codes that share a scale and a zero point with their neighbours along one axis.
struct BlockedWeight {
  /// `(codes - zero_points) * scales`, in f32.
  Value decoded() const;

  Value codes;  ///< one in each i8 or u8
  int bits;
  int64_t axis, block;
  /// These are shaped as the codes, but count the blocks along `axis`.
  Value scales;
  std::optional<Value> zero_points;
  /// The zero point where there are none.
  int usual_zero_point = 0;
};

/// A number for each block of each row of `x`, repeated for the elements of the block.
Value over_blocks(const Value& parameters, int64_t block, const Value& x);

/// The result of a DequantizeLinear, if its input is a weight of under 8 bits or in blocks.
std::optional<Value> dequantize_packed(const Node& node);

}  // namespace weft::onnx
