#pragma once

#include "emit/kernel_view.h"
#include "weft/ir/attention.h"

namespace weft::codegen {

/// What all schedules of attention start from.
struct AttentionSizes {
  explicit AttentionSizes(const KernelView& view);

  /// The position of an element of this head's matrix in an operand or a result.
  Index position(mlir::Value value, const Index& row, const Index& column) const;

  const KernelView& view;
  mlir::Operation* const op;
  const ir::Attention operands;
  const DType dtype;  ///< of the sums
  int64_t heads, queries, keys, depth, width;
  /// Which head it is.
  Index number;
};

/// The elements of one head.
class AttentionHead : public AttentionSizes {
 public:
  AttentionHead(const KernelView& view, KernelBuilder& kernel) : AttentionSizes(view), kernel(kernel) {}

  Number constant(double value) const { return kernel.constant(dtype, value); }
  /// `count` elements along a row of an operand.
  Number element(mlir::Value operand, const Index& row, const Index& column, int count) const;
  /// The number of keys that a query sees.
  Number limit(const Index& query) const;
  /// Where a result of the gradient goes, or null if nothing uses it.
  const Buffer* result_for(mlir::Value result) const;

  /// Whether an operand with an element for each score does anything.
  bool matters(mlir::Value operand) const;
  /// Scores with their mask and bias, of which `read` gives the elements that go with them.
  Number biased(Number products, llvm::function_ref<Number(mlir::Value)> read) const;
  /// What each score is taken from: the largest, or 0 if there is none above minus infinity.
  Number safe_maximum(Number maximum) const;
  /// What each weight is divided by.
  Number safe_total(Number total) const;

  KernelBuilder& kernel;
};

}  // namespace weft::codegen
