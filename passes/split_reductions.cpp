#include <bit>

#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// A kernel reduces a row on one thread. Along the last axis it keeps some tens of partial results, and along
// the others one, so these bound every chain of roundings to about 4096. The first also keeps a softmax over
// a large vocabulary in one kernel.
constexpr int64_t max_contiguous_row = 1 << 16;
constexpr int64_t max_strided_row = 1 << 12;

// The parts of a matmul are deep enough, and their results small enough, that adding those up costs next to
// nothing.
constexpr int64_t max_matmul_parts = 32, min_matmul_depth = 2048, max_partial_sums = 1 << 19;

// A matmul that is not this much deeper than it is wide has enough tiles to share out.
constexpr int64_t min_depth_ratio = 16;

/// A piece of `extent` that is at most `limit` and, if one of a fair size does, divides it.
int64_t piece_of(int64_t extent, int64_t limit) {
  for (int64_t piece = limit; piece > limit / 4; --piece)
    if (extent % piece == 0) return piece;
  return limit;
}

Expr reduce_in_steps(Reduction kind, Expr x, Extents axes) {
  const auto innermost = llvm::find_if(llvm::reverse(x.shape()), [](int64_t extent) { return extent > 1; });
  const bool is_contiguous = llvm::is_contained(axes, x.shape().rend() - innermost - 1);
  const int64_t limit = is_contiguous ? max_contiguous_row : max_strided_row;
  if (reduced_size(x.shape(), axes) <= limit) return reduce(kind, x, axes);

  // The first step takes the inner axes that fit in a quarter of the limit, and a piece of the next.
  int64_t room = limit / 4;
  size_t cut = axes.size() - 1;
  for (; x.shape()[axes[cut]] <= room; --cut) room /= x.shape()[axes[cut]];
  const int64_t axis = axes[cut], extent = x.shape()[axis], piece = piece_of(extent, room);
  const int64_t pieces = llvm::divideCeil(extent, piece);

  Shape split = with_extent(x.shape(), axis, piece), inner;
  split.insert(split.begin() + axis, pieces);
  for (int64_t moved : axes.drop_front(cut)) inner.push_back(moved + 1);
  const Expr padded = pad(x, axis, 0, pieces * piece - extent, identity_of(kind, x.dtype()));
  const Expr partial = reduce(kind, reshape(padded, split), inner);
  const Shape rest = with_extent(reduced_shape(x.shape(), axes.drop_front(cut)), axis, pieces);
  return reduce_in_steps(kind, reshape(partial, rest), axes);
}

/// A deep matmul with a small result, such as a filter's gradient, as a sum of several that threads can
/// share.
void split_depth(MatmulOp op) {
  const auto [batch, depth, columns] = split_at(shape_of(op.getRhs()), std::ssize(shape_of(op)) - 2);
  int64_t parts =
      std::min({max_matmul_parts / batch, depth / min_matmul_depth, max_partial_sums / size_of(op)});
  parts = std::bit_floor<uint64_t>(parts);
  while (parts > 1 && depth % parts != 0) --parts;
  const int64_t rows = size_of(op) / (batch * columns);
  if (parts <= 1 || depth < min_depth_ratio * (rows + columns)) return;
  Builder b(op);
  const Expr lhs = move_axis(reshape(b(op.getLhs()), {batch, rows, parts, depth / parts}), 2, 1);
  const Expr partial = matmul(lhs, reshape(b(op.getRhs()), {batch, parts, depth / parts, columns}));
  op.replaceAllUsesWith(reshape(reduce(Reduction::sum, partial, 1), shape_of(op)));
  op.erase();
}

}  // namespace

void split_reductions(Module& module) {
  module.op().walk(split_depth);
  module.op().walk([](ReduceOp op) {
    if (reduced_size(shape_of(op.getInput()), op.getAxes()) <= max_strided_row) return;
    Builder builder(op);
    op.replaceAllUsesWith(reduce_in_steps(op.getKind(), builder(op.getInput()), op.getAxes()));
    op.erase();
  });
}

}  // namespace weft::passes
