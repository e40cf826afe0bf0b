#include "graph/attention/product.h"

namespace weft::passes {

using namespace ir;

namespace {

/// Whether the op takes elements that are matrices of this size, and transposes each.
bool transposes_matrices(mlir::Operation* op, int64_t rows, int64_t columns) {
  auto transposed = llvm::dyn_cast<TransposeOp>(op);
  if (!transposed) return false;
  const Extents shape = shape_of(transposed.getInput());
  // Each axis is part of the batch (0), the columns (1) or the rows (2), which is their new order.
  llvm::SmallVector<std::pair<int, int64_t>> order;
  std::array<int64_t, 3> sizes{1, 1, 1};
  for (const int64_t axis : transposed.getPermutation()) {
    if (shape[axis] == 1) continue;
    const int64_t inner = element_count(shape.drop_front(axis + 1));
    const int part = (inner < columns ? 1 : 0) + (inner >= columns && inner < rows * columns ? 2 : 0);
    sizes[part] *= shape[axis];
    order.emplace_back(part, axis);
  }
  return sizes[1] == columns && sizes[2] == rows && llvm::is_sorted(order);
}

/// The first op that does more than rename, or null.
mlir::Operation* first_step(auto&& uses) {
  for (mlir::OpOperand* use : uses)
    if (!only_renames(use->getOwner())) return use->getOwner();
  return nullptr;
}

}  // namespace

Product Product::first(const Chain& chain, int64_t keys) {
  const Product plain{chain.front()->get().getDefiningOp<MatmulOp>()};
  if (plain.columns() == 1 && plain.rows() == keys) return {plain.op, true};
  mlir::Operation* step = first_step(chain);
  return transposes_matrices(step, plain.rows(), plain.columns()) ? Product{plain.op, true, step} : plain;
}

Product Product::second(const Chain& chain) {
  const Product plain{llvm::cast<MatmulOp>(chain.back()->getOwner())};
  if (chain.back()->getOperandNumber() == 0) return plain;
  if (plain.columns() == 1) return {plain.op, true};
  mlir::Operation* step = first_step(llvm::reverse(llvm::drop_end(chain)));
  const bool fits = step != nullptr && transposes_matrices(step, plain.columns(), plain.depth());
  return fits ? Product{plain.op, true, step} : plain;
}

Expr Product::left(Builder& b) const {
  return is_transposed ? transpose(b(op->getOperand(1))) : b(op->getOperand(0));
}

Expr Product::right(Builder& b) const {
  return is_transposed ? transpose(b(op->getOperand(0))) : b(op->getOperand(1));
}

void Product::replace_by(Expr elements) const {
  Shape matrices = shape().drop_back(2).vec();
  matrices.insert(matrices.end(), {rows(), columns()});
  const Expr result = reshape(cast(elements, dtype()), matrices);
  op->getResult(0).replaceAllUsesWith(is_transposed ? transpose(result) : result);
}

}  // namespace weft::passes
