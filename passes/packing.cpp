#include "packing.h"

namespace weft::passes {

using namespace ir;

// The order is [columns / width, depth, width]. Packing and unpacking are plain movement, on the two sides of
// a barrier: the first moves to a prepare program if it can, and the second cancels in the kernel's indices.
Expr packed(Expr matrix) {
  // A panel is one cache line wide at every x86 level, so all entries and levels share one packed weight.
  constexpr int64_t panel_bytes = 64;
  const auto [batch, depth, columns] = split_at(matrix.shape(), matrix.rank() - 2);
  const int64_t width = panel_bytes / size_of(compute_type(matrix.dtype())),
                panels = llvm::divideCeil(columns, width);
  const Expr padded = pad(reshape(matrix, {batch, depth, columns}), 2, 0, panels * width - columns);
  const Expr loaded = stored(transpose(reshape(padded, {batch, depth, panels, width}), {0, 2, 1, 3}));
  return reshape(slice(reshape(transpose(loaded, {0, 2, 1, 3}), padded.shape()), 2, 0, columns),
                 matrix.shape());
}

Expr narrow_source(Expr x) {
  auto widened = x.getDefiningOp<CastOp>();
  return widened && is_narrow_float(dtype_of(widened.getInput())) ? x.builder()(widened.getInput()) : x;
}

}  // namespace weft::passes
