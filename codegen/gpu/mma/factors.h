#pragma once

// What the matmuls on tensor cores know of their operands.

#include "gpu/mma/matrix.h"
#include "gpu/mma/tiling.h"
#include "gpu/schedules/coalescing.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {

/// A factor, in terms of the depth and of its other axis.
struct Side {
  Index position(const Index& batch, const Index& x, const Index& k) const {
    return is_right ? (batch * depth + k) * extent + x : (batch * extent + x) * depth + k;
  }

  /// With a column for each step of the depth.
  Plane plane() const {
    return {extent, depth, [*this](const Index& x, const Index& k) {
              return std::vector<ir::Access>{{value, position(0, x, k)}};
            }};
  }

  /// One of its matrices, with a row for each step of the depth if it `is_transposed`.
  Matrix matrix(const Index& batch, bool is_transposed) const {
    if (is_transposed)
      return {value, depth, extent,
              [*this, batch](const Index& k, const Index& x) { return position(batch, x, k); }};
    return {value, extent, depth,
            [*this, batch](const Index& x, const Index& k) { return position(batch, x, k); }};
  }

  /// The type in which an instruction takes it.
  DType dtype_for(const ir::MmaShape& shape) const {
    return size_of(shape.factors) == 1 ? ir::dtype_of(value) : shape.factors;
  }

  mlir::Value value;
  int64_t extent, depth;
  bool is_right;
};

struct Factors {
  explicit Factors(const KernelView& view) : op(view.dominant.front()) {
    const ir::Extents shape = ir::shape_of(op->getResult(0));
    const int64_t depth = ir::shape_of(op->getOperand(0)).back();
    batches = element_count(shape.drop_back(2));
    left = {op->getOperand(0), shape.end()[-2], depth, false};
    right = {op->getOperand(1), shape.back(), depth, true};
  }

  MatmulShape shape() const { return {batches, left.extent, right.extent, left.depth}; }

  /// The target's instruction for them, or null.
  const ir::MmaShape* instruction(const Target& target) const {
    if (left.depth > INT32_MAX / 2) return nullptr;
    if (const std::optional<DType> half = ir::half_type_of(op)) return target.mma_for(*half);
    const auto is_byte = [](mlir::Value factor) { return size_of(ir::dtype_of(factor)) == 1; };
    return ir::dtype_of(op->getResult(0)) == i32 && llvm::all_of(op->getOperands(), is_byte)
               ? target.mma_for(i8)
               : nullptr;
  }

  std::array<bool, 2> are_unsigned(const ir::MmaShape& shape) const {
    return {left.dtype_for(shape) == u8, right.dtype_for(shape) == u8};
  }

  mlir::Operation* op;
  int64_t batches;
  Side left, right;
};

}  // namespace weft::codegen::gpu
