// A variance takes two passes over its values, so that nothing cancels. Along a strided axis, as in a batch
// norm with the channels last, a GPU has more of them in hand than its cache holds, and reads them twice from
// memory.
//
// One pass sums the distances `d` from the first value `s` instead, and gives `sum(d^2) - sum(d)^2 / n`.
// That cancels at most a factor of `n`, since `s` is one of the values. So it is done only for short runs of
// values that have half the bits of the sums.

#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

// Fewer values stay in a thread's registers.
constexpr int64_t least_count = 64, most_count = 1024;

mlir::Value beneath_reshapes(mlir::Value value) {
  while (auto reshaped = value.getDefiningOp<ReshapeOp>()) value = reshaped.getInput();
  return value;
}

bool is_mean_of(mlir::Value mean, mlir::Value x, int64_t axis) {
  mlir::Operation* quotient = beneath_reshapes(mean).getDefiningOp();
  if (!llvm::isa_and_nonnull<DivOp, MulOp>(quotient)) return false;
  const auto count = static_cast<double>(shape_of(x)[axis]);
  auto sum = beneath_reshapes(quotient->getOperand(0)).getDefiningOp<ReduceOp>();
  return sum && sum.getKind() == Reduction::sum && sum.getInput() == x && sum.getAxes() == Extents(axis) &&
         shape_of(mean) == shape_of(sum) &&
         splat_of(quotient->getOperand(1)).value_or(0).as<double>() ==
             (llvm::isa<DivOp>(quotient) ? count : 1 / count);
}

void shift(ReduceOp op) {
  auto square = op.getInput().getDefiningOp<MulOp>();
  if (op.getKind() != Reduction::sum || op.getAxes().size() != 1 || !square ||
      square.getLhs() != square.getRhs())
    return;
  auto distance = square.getLhs().getDefiningOp<SubOp>();
  auto repeated = distance ? distance.getRhs().getDefiningOp<BroadcastOp>() : nullptr;
  const int64_t axis = op.getAxes()[0], count = shape_of(square)[axis];
  if (!repeated || count < least_count || count > most_count ||
      element_count(shape_of(square).drop_front(axis + 1)) == 1 || dtype_of(op) != f32 ||
      !is_half(narrow_type_of(distance.getLhs()).value_or(f32)) ||
      !is_mean_of(repeated.getInput(), distance.getLhs(), axis))
    return;
  Builder b(op);
  // The scale keeps the squares finite wherever the variance is.
  constexpr double scale = 1.0 / 64;
  const Expr x = b(distance.getLhs()) * scale,
             from_first = x - broadcast(slice(b(distance.getLhs()), axis, 0, 1) * scale, x.shape());
  const Expr sums = reduce(Reduction::sum, from_first, axis),
             squares = reduce(Reduction::sum, from_first * from_first, axis);
  const Expr result = apply<MaxOp>(squares - sums * (sums / count), squares.like(0)) / (scale * scale);
  // Finite values whose squares overflow have an infinite variance, and any others NaN.
  const Expr is_infinite = equal(squares, squares.like(std::numeric_limits<double>::infinity())) &
                           equal(sums - sums, sums.like(0));
  ir::replace(op, select(is_infinite, squares, result));
}

}  // namespace

void shift_variances(Module& module) {
  for (mlir::Operation* op : ops_within(module.op()))
    if (auto sum = llvm::dyn_cast<ReduceOp>(op)) shift(sum);
  remove_dead_code(module);
}

}  // namespace weft::passes
