#include <bit>

#include "weft/ir/builder.h"
#include "weft/ir/column_sum.h"
#include "weft/ir/index_map.h"
#include "weft/ir/library_call.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

struct Limits {
  int64_t contiguous_row, strided_row;
  /// The parts of a matmul are deep enough, and their results small enough, that adding those up costs next
  /// to nothing.
  int64_t matmul_parts, min_matmul_depth, partial_sums;
  /// With no more elements than this, rows of four times the length take less time than a second kernel.
  int64_t small_size = 0;
};

// A CPU reduces a row on one thread. Along the last axis it keeps some tens of partial results, and along the
// others one, so these bound every chain of roundings to about 4096. The first also keeps a softmax over a
// large vocabulary in one kernel.
constexpr Limits cpu_limits{1 << 16, 1 << 12, 32, 2048, 1 << 19};
// A GPU reduces a row in one block, and needs hundreds of those.
constexpr Limits gpu_limits{1 << 16, 1 << 10, 256, 256, 1 << 21, 1 << 20};

// A block that reduces rows sums the columns of this many. Their sums add little to what it writes.
constexpr int64_t rows_of_a_block = 32;
// A matmul that is not this much deeper than it is wide has enough tiles to share out.
constexpr int64_t min_depth_ratio = 16;

/// A piece of `extent` that is at most `limit` and, if one of a fair size does, divides it.
int64_t piece_of(int64_t extent, int64_t limit) {
  for (int64_t piece = limit; piece > limit / 4; --piece)
    if (extent % piece == 0) return piece;
  return limit;
}

/// Whether it sums the columns of a matrix whose rows are reduced nearby, as a norm's gradient has it for its
/// parameters. One kernel can then do both.
bool is_beside_row_reduction(ReduceOp op) {
  constexpr size_t most_values = 96;
  const std::optional<ColumnSum> sum = ColumnSum::of(op);
  if (!sum || sum->pieces > 1) return false;
  const Domain rows({sum->piece, sum->columns}, 1);
  llvm::SetVector<mlir::Value> near;
  near.insert(op.getInput());
  for (size_t next = 0; next < std::min(near.size(), most_values); ++next) {
    const mlir::Value value = near[next];
    auto neighbours = llvm::to_vector(value.getUsers());
    if (value.getDefiningOp() != nullptr) neighbours.push_back(value.getDefiningOp());
    for (mlir::Operation* other : neighbours) {
      if (llvm::isa_and_nonnull<ReduceOp>(other) && Domain::of(other).matches(rows)) return true;
      if (!has<trait::Pointwise>(other) && !llvm::isa_and_nonnull<ReshapeOp>(other)) continue;
      near.insert(other->getResult(0));
      for (const mlir::Value operand : other->getOperands())
        if (!splat_of(operand)) near.insert(operand);
    }
  }
  return false;
}

/// `first_length` bounds the first step, if it is not 0.
Expr reduce_in_steps(Reduction kind, Expr x, Extents axes, const Limits& limits, int64_t first_length = 0) {
  const auto innermost = llvm::find_if(llvm::reverse(x.shape()), [](int64_t extent) { return extent > 1; });
  const bool is_contiguous = llvm::is_contained(axes, x.shape().rend() - innermost - 1);
  const int64_t limit = is_contiguous ? limits.contiguous_row : limits.strided_row;
  const int64_t length = reduced_size(x.shape(), axes);
  if (length <= limit || (!is_contiguous && length <= 4 * limit && size_of(x) <= limits.small_size))
    return reduce(kind, x, axes);

  // The first step takes the inner axes that fit in a quarter of the limit, and a piece of the next.
  int64_t room = first_length > 0 ? first_length : limit / 4;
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
  return reduce_in_steps(kind, reshape(partial, rest), axes, limits);
}

/// A deep matmul with a small result, such as a filter's gradient, as a sum of several that threads can
/// share.
void split_depth(MatmulOp op, const Limits& limits) {
  const auto [batch, depth, columns] = split_at(shape_of(op.getRhs()), std::ssize(shape_of(op)) - 2);
  int64_t parts = std::min(
      {limits.matmul_parts / batch, depth / limits.min_matmul_depth, limits.partial_sums / size_of(op)});
  parts = std::bit_floor<uint64_t>(parts);
  while (parts > 1 && depth % parts != 0) --parts;
  const int64_t rows = size_of(op) / (batch * columns);
  if (parts <= 1 || depth < min_depth_ratio * (rows + columns)) return;
  Builder b(op);
  const Expr lhs = move_axis(reshape(b(op.getLhs()), {batch, rows, parts, depth / parts}), 2, 1);
  const Expr partial =
      matmul(lhs, reshape(b(op.getRhs()), {batch, parts, depth / parts, columns}), dtype_of(op));
  ir::replace(op, reshape(reduce(Reduction::sum, partial, 1), shape_of(op)));
}

}  // namespace

void split_reductions(Module& module, const Target& target) {
  const Limits& limits = target.is_gpu() ? gpu_limits : cpu_limits;
  module.op().walk([&](MatmulOp op) {
    if (auto call = op->getParentOfType<LibraryOp>(); !call || has_fallback(call)) split_depth(op, limits);
  });
  module.op().walk([&](ReduceOp op) {
    if (reduced_size(shape_of(op.getInput()), op.getAxes()) <= limits.strided_row) return;
    Builder builder(op);
    ir::replace(op, reduce_in_steps(op.getKind(), builder(op.getInput()), op.getAxes(), limits,
                                    target.is_gpu() && is_beside_row_reduction(op) ? rows_of_a_block : 0));
  });
}

}  // namespace weft::passes
