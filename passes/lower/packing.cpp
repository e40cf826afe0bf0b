#include "lower/packing.h"

#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

// The order is [columns / width, depth / group, width, group]. Packing and unpacking are plain movement, on
// the two sides of a `weft.pack`: the first moves to a prepare program if it can, and the second cancels in
// the kernel's indices.
Expr packed(Expr matrix, int64_t group) {
  const auto [batch, depth, columns] = split_at(matrix.shape(), matrix.rank() - 2);
  const int64_t width = panel_width(matrix.dtype()), panels = llvm::divideCeil(columns, width);
  const Expr padded = pad(reshape(matrix, {batch, depth, columns}), 2, 0, panels * width - columns);
  const bool has_groups = group > 1;
  const Shape split =
      has_groups ? Shape{batch, depth / group, group, panels, width} : Shape{batch, depth, panels, width};
  const Shape order = has_groups ? Shape{0, 3, 1, 4, 2} : Shape{0, 2, 1, 3};
  const Expr loaded = apply<PackOp>(transpose(reshape(padded, split), order));
  return reshape(slice(reshape(transpose(loaded, inverse_of(order)), padded.shape()), 2, 0, columns),
                 matrix.shape());
}

std::string weight_key(mlir::Value weight) {
  std::string key = to_string(type_of(weight));
  for (mlir::Operation* op : dependency_order(weight, [](mlir::Value) { return true; }))
    if (auto read = llvm::dyn_cast<ReadOp>(op)) key += " " + read.getVariable().str();
  return key;
}

}  // namespace weft::passes
