#pragma once

// What the matmuls on tensor cores know of their operands.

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

  /// The type in which an instruction takes it.
  DType dtype_for(const ir::MmaShape& shape) const {
    return shape.factors == i8 ? ir::dtype_of(value) : shape.factors;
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
