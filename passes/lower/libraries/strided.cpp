#include "lower/libraries/strided.h"

#include "weft/ir/index_map.h"

namespace weft::passes {

using namespace ir;

std::optional<StridedMatrices> StridedMatrices::of(mlir::Value matrices) {
  StridedMatrices found{matrices};
  for (; llvm::isa_and_nonnull<BroadcastOp, ReshapeOp, SliceOp, TransposeOp>(found.source.getDefiningOp());
       found.source = found.ops.back()->getOperand(0))
    found.ops.push_back(found.source.getDefiningOp());

  const auto [batches, rows, columns] = split_at(shape_of(matrices), std::ssize(shape_of(matrices)) - 2);
  AccessWalker walker([&](mlir::Value value) { return value == found.source; });
  walker.walk({matrices, (Index::variable(0, batches) * rows + Index::variable(1, rows)) * columns +
                             Index::variable(2, columns)});
  const Index position = walker.leaves().front().position;
  std::array<int64_t, 3> strides{};
  for (const auto& [atom, coefficient] : position.terms()) {
    if (atom.base || coefficient < 0) return std::nullopt;
    strides[atom.id] = coefficient;
  }

  const bool is_transposed = columns > 1 && strides[2] != 1;
  const auto [lines, length] = is_transposed ? std::pair(columns, rows) : std::pair(rows, columns);
  const int64_t pitch = lines > 1 ? strides[is_transposed ? 2 : 1] : length;
  if ((is_transposed && rows > 1 && strides[1] != 1) || pitch < length || pitch > INT32_MAX)
    return std::nullopt;
  found.view = {{batches, rows, columns},
                {strides[0], is_transposed ? 1 : pitch, is_transposed ? pitch : 1},
                position.constant()};
  return found;
}

Expr StridedMatrices::rebuild(Builder& b) const {
  mlir::Value value = source;
  for (mlir::Operation* op : llvm::reverse(ops)) {
    mlir::Operation* copy = b.clone(*op);
    copy->setOperand(0, value);
    value = copy->getResult(0);
  }
  return b(value);
}

}  // namespace weft::passes
