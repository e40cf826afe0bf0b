#pragma once

// The online softmax: each query keeps the largest score so far, and its sums are scaled down when that
// grows.

#include <mlir/Dialect/Arith/IR/Arith.h>

#include "emit/attention_head.h"
#include "emit/pointwise.h"

namespace weft::codegen::gpu {

/// It passes over a NaN, which reaches the total all the same.
inline Number larger_score(Number a, Number b) {
  return a.with(mlir::arith::MaxNumFOp::create(a.builder(), a.value(), b.value()));
}

/// What a query has once it has seen all its keys.
struct SoftmaxRow {
  Number sums, maximum, total;
};

/// Stores the kernel's outputs for `lanes` columns of a query, or else those of which a query has one.
inline void finish_row(const AttentionHead& head, const SoftmaxRow& row, const Index& query,
                       const Index& column, int lanes, bool is_per_row) {
  auto op = llvm::cast<ir::AttentionOp>(head.op);
  const Number total = head.safe_total(row.total);
  Elements elements(head.kernel, lanes);
  elements.provide(op.getOutput(), row.sums * (1 / total));
  elements.provide(op.getMaximum(), head.safe_maximum(row.maximum));
  elements.provide(op.getLogTotal(), call_library("log", total));
  head.view.emit_outputs(head.kernel, elements, head.number * head.queries + query, column, lanes,
                         [&](mlir::Value value) { return head.view.is_per_row(value) == is_per_row; });
}

inline bool has_outputs_per_row(const KernelView& view) {
  return llvm::any_of(view.outputs, [&](mlir::Value output) { return view.is_per_row(output); });
}

}  // namespace weft::codegen::gpu
