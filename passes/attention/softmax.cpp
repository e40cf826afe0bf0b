// The spellings of softmax: with e = exp(x - max(x)), e / sum(e) and e * (1 / sum(e)); and
// exp(log_softmax(x)). Without the maximum the exponentials may overflow, which softmax would hide.

#include "attention/chain.h"
#include "weft/ir/traversal.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The ops of one candidate.
class Spelling {
 public:
  /// The input of the softmax that `op` ends, or null.
  mlir::Value match(mlir::Operation* op) {
    ops_.insert(op);
    const mlir::Value input = llvm::isa<ExpOp>(op) ? of_logarithm(op->getOperand(0)) : of_quotient(op);
    const auto is_private = [&](mlir::Operation* member) {
      return member == op ||
             llvm::all_of(member->getUsers(), [&](mlir::Operation* user) { return ops_.contains(user); });
    };
    return input && llvm::all_of(ops_, is_private) ? input : nullptr;
  }

 private:
  /// The op that makes `value`, if it is an `Op`. It joins the spelling, with the renames on the way.
  template <class Op>
  Op take(mlir::Value value) {
    auto op = unnamed(value).getDefiningOp<Op>();
    if (!op) return nullptr;
    for (; value != op->getResult(0); value = value.getDefiningOp()->getOperand(0))
      ops_.insert(value.getDefiningOp());
    ops_.insert(op);
    return op;
  }

  /// What `value` repeats along the last axis only.
  mlir::Value repeated(mlir::Value value) {
    const int64_t rows = size_of(value) / shape_of(value).back();
    auto op = take<BroadcastOp>(value);
    const bool fits = op && size_of(op.getInput()) == rows && shape_of(op).back() == shape_of(value).back() &&
                      (rows == 1 || shape_of(op.getInput()).back() == 1);
    return fits ? op.getInput() : mlir::Value();
  }

  /// Whether `value` is this reduction of each row of `rows`.
  bool reduces(mlir::Value value, Reduction kind, mlir::Value rows) {
    auto op = value ? take<ReduceOp>(value) : nullptr;
    if (!op || op.getKind() != kind || unnamed(op.getInput()) != unnamed(rows)) return false;
    const Extents shape = shape_of(op.getInput());
    if (kind == Reduction::sum) take<ExpOp>(op.getInput());
    return op.getAxes() == Extents(std::ssize(shape) - 1) && shape.back() == shape_of(rows).back();
  }

  mlir::Value of_logarithm(mlir::Value value) {
    auto op = take<LogSoftmaxOp>(value);
    return op && op.getAxis() == std::ssize(shape_of(op)) - 1 ? op.getInput() : mlir::Value();
  }

  mlir::Value of_quotient(mlir::Operation* op) {
    const mlir::Value weights = op->getOperand(0);
    auto exponential = take<ExpOp>(weights);
    mlir::Value total = exponential ? repeated(op->getOperand(1)) : nullptr;
    if (total && llvm::isa<MulOp>(op)) {
      auto inverse = take<DivOp>(total);
      total = inverse && is_one(inverse.getLhs()) ? inverse.getRhs() : mlir::Value();
    }
    auto shifted = reduces(total, Reduction::sum, weights) ? take<SubOp>(exponential.getInput()) : nullptr;
    if (!shifted || shape_of(shifted).empty() || shape_of(shifted).back() != shape_of(weights).back())
      return nullptr;
    mlir::Value maximum = repeated(shifted.getRhs());
    // The maximum cancels, so its gradient does too.
    if (auto stopped = maximum ? take<StopGradientOp>(maximum) : nullptr) maximum = stopped.getInput();
    return reduces(maximum, Reduction::max, shifted.getLhs()) ? shifted.getLhs() : mlir::Value();
  }

  static bool is_one(mlir::Value value) { return number_in(value).value_or(0).as<double>() == 1; }

  llvm::SmallPtrSet<mlir::Operation*, 16> ops_;
};

}  // namespace

void find_softmaxes(Function entry) {
  for (mlir::Operation* op : ops_within(entry)) {
    if (!llvm::isa<DivOp, MulOp, ExpOp>(op) || shape_of(op->getResult(0)).empty() ||
        size_of(op->getResult(0)) == 0)
      continue;
    const mlir::Value input = Spelling().match(op);
    if (!input) continue;
    Builder b(op);
    const Expr x = b(input), y = b.value<SoftmaxOp>(x.dtype(), x.shape(), x, b.integer("axis", x.rank() - 1));
    op->getResult(0).replaceAllUsesWith(reshape(y, shape_of(op->getResult(0))));
  }
}

}  // namespace weft::passes
