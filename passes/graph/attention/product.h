#pragma once

#include "graph/attention/chain.h"

namespace weft::passes {

/// A matmul, or the transpose of its result, which is the product of its operands swapped and transposed.
struct Product {
  ir::MatmulOp op;
  bool is_transposed = false;
  /// The op of the chain that this accounts for. There is none if the matrices are vectors.
  mlir::Operation* transposition = nullptr;

  /// The matmul that starts a chain to a softmax over so many keys.
  static Product first(const Chain& chain, int64_t keys);
  /// The matmul that ends a chain. It is transposed if that brings the probabilities to the left.
  static Product second(const Chain& chain);

  ir::Extents shape() const { return ir::shape_of(op->getResult(0)); }
  DType dtype() const { return ir::dtype_of(op->getResult(0)); }
  int64_t batches() const { return element_count(shape().drop_back(2)); }
  int64_t rows() const { return shape().end()[is_transposed ? -1 : -2]; }
  int64_t columns() const { return shape().end()[is_transposed ? -2 : -1]; }
  int64_t depth() const { return ir::shape_of(op->getOperand(0)).back(); }

  ir::Expr left(ir::Builder& b) const;
  ir::Expr right(ir::Builder& b) const;
  /// Gives the matmul's uses these elements, which may have any shape and type.
  void replace_by(ir::Expr elements) const;
};

}  // namespace weft::passes
