// The spellings of softmax: with e = exp(x - max(x)), e / sum(e) and e * (1 / sum(e)); and
// exp(log_softmax(x)). Without the maximum the exponentials may overflow, which softmax would hide.

#include "graph/attention/softmax.h"

#include "graph/attention/chain.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The ops of one candidate.
class Spelling {
 public:
  /// The input of the softmax that `op` ends, or null.
  mlir::Value match(mlir::Operation* op) {
    ops_.insert(op);
    return llvm::isa<ExpOp>(op) ? of_logarithm(op->getOperand(0)) : of_quotient(op);
  }

  /// Whether only the result of `last` is used outside.
  bool is_private(mlir::Operation* last) const {
    return llvm::all_of(ops_, [&](mlir::Operation* member) {
      return member == last ||
             llvm::all_of(member->getUsers(), [&](mlir::Operation* user) { return ops_.contains(user); });
    });
  }

  const llvm::SmallPtrSetImpl<mlir::Operation*>& ops() const { return ops_; }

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

  /// What `value` is this reduction of, along the last axis, or null.
  mlir::Value rows_of(mlir::Value value, Reduction kind) {
    auto op = value ? take<ReduceOp>(value) : nullptr;
    const bool fits =
        op && op.getKind() == kind && op.getAxes() == Extents(std::ssize(shape_of(op.getInput())) - 1);
    return fits ? op.getInput() : mlir::Value();
  }

  static bool same_rows(mlir::Value a, mlir::Value b) {
    return a && b && unnamed(a) == unnamed(b) && shape_of(a).back() == shape_of(b).back();
  }

  /// The `x` of `exp(x - max(x))`, and whether the maximum's gradient is stopped.
  struct Shifted {
    mlir::Value input;
    bool is_stopped = false;
  };

  Shifted exponentials(mlir::Value value) {
    auto exponential = value ? take<ExpOp>(value) : nullptr;
    auto shifted = exponential ? take<SubOp>(exponential.getInput()) : nullptr;
    if (!shifted || shape_of(shifted).empty() || shape_of(shifted).back() != shape_of(value).back())
      return {};
    const mlir::Value maximum = repeated(shifted.getRhs());
    auto stopped = maximum ? take<StopGradientOp>(maximum) : nullptr;
    if (!same_rows(rows_of(stopped ? stopped.getInput() : maximum, Reduction::max), shifted.getLhs()))
      return {};
    return {shifted.getLhs(), stopped != nullptr};
  }

  mlir::Value of_logarithm(mlir::Value value) {
    auto op = take<LogSoftmaxOp>(value);
    return op && op.getAxis() == std::ssize(shape_of(op)) - 1 ? op.getInput() : mlir::Value();
  }

  /// Of `weights / total`, or of `weights * (1 / total)` in either order.
  mlir::Value of_quotient(mlir::Operation* op) {
    const bool is_swapped = llvm::isa<MulOp>(op) && !unnamed(op->getOperand(0)).getDefiningOp<ExpOp>();
    const mlir::Value weights = op->getOperand(is_swapped ? 1 : 0);
    const Shifted above = exponentials(weights);
    mlir::Value total = above.input ? repeated(op->getOperand(is_swapped ? 0 : 1)) : nullptr;
    if (total && llvm::isa<MulOp>(op)) {
      auto inverse = take<DivOp>(total);
      total = inverse && is_one(inverse.getLhs()) ? inverse.getRhs() : mlir::Value();
    }
    // The exponentials may be written twice. The maximum's gradient cancels if both have it, or neither.
    const Shifted below = exponentials(rows_of(total, Reduction::sum));
    return same_rows(above.input, below.input) && above.is_stopped == below.is_stopped ? above.input
                                                                                       : nullptr;
  }

  static bool is_one(mlir::Value value) { return number_in(value).value_or(0).as<double>() == 1; }

  llvm::SmallPtrSet<mlir::Operation*, 16> ops_;
};

/// Whether the op makes the weights of something like a softmax: exponentials whose sum divides or has its
/// logarithm taken. Those of an activation function do not.
bool normalizes(mlir::Operation* op) {
  if (llvm::isa<LogSoftmaxOp>(op)) return !chain_from(op->getResult(0), is_operand_of<ExpOp>).empty();
  const auto divides = [](mlir::OpOperand& use) {
    return is_operand_of<LogOp>(use) || (is_operand_of<DivOp>(use) && use.getOperandNumber() == 1);
  };
  const auto guards = [](mlir::Operation* each) {
    return has<trait::Movement>(each) || llvm::isa<CastOp, AddOp, MaxOp, SelectOp, StopGradientOp>(each);
  };
  const auto is_total = [&](mlir::OpOperand& use) {
    auto total = llvm::dyn_cast<ReduceOp>(use.getOwner());
    return total && total.getKind() == Reduction::sum && !chain_from(total, divides, guards).empty();
  };
  const auto masks = [](mlir::Operation* each) {
    return has<trait::Movement>(each) || llvm::isa<CastOp, MulOp, SelectOp>(each);
  };
  return llvm::isa<ExpOp>(op) && !chain_from(op->getResult(0), is_total, masks).empty();
}

/// One remark for each matmul whose result is normalised on its way to another. `shared` are the ops of right
/// spellings that something else uses too.
std::vector<std::string> near_misses(Module& module, const llvm::DenseSet<mlir::Operation*>& shared) {
  std::vector<std::string> remarks;
  llvm::DenseSet<mlir::Value> explained;
  const auto passes = [](mlir::Operation* op) { return passes_along(op) || llvm::isa<ReduceOp>(op); };
  for (mlir::Operation* op : ops_within(module.op())) {
    if (!normalizes(op) || size_of(op->getResult(0)) == 0 ||
        chain_from(op->getResult(0), is_operand_of<MatmulOp>, passes).empty())
      continue;
    const Chain scores = chain_to(op->getOpOperand(0));
    if (scores.empty() || !explained.insert(scores.front()->get()).second) continue;
    remarks.push_back(not_fused(
        op,
        shared.contains(op)
            ? "one of its steps has another use, so it must be stored"
            : "it is not exp(x - max(x)) over its sum along the last axis, so it may differ from `softmax`"));
  }
  return remarks;
}

}  // namespace

std::string not_fused(mlir::Operation* softmax, std::string_view reason) {
  return located(softmax->getLoc(), fmt::format("this softmax is not fused as attention: {}", reason));
}

std::vector<std::string> find_softmaxes(Module& module) {
  llvm::DenseSet<mlir::Operation*> shared;
  for (mlir::Operation* op : ops_within(module.op())) {
    if (!llvm::isa<DivOp, MulOp, ExpOp>(op) || shape_of(op->getResult(0)).empty() ||
        size_of(op->getResult(0)) == 0)
      continue;
    Spelling spelling;
    const mlir::Value input = spelling.match(op);
    if (!input) continue;
    if (!spelling.is_private(op)) {
      shared.insert_range(spelling.ops());
      continue;
    }
    Builder b(op);
    const Expr x = b(input), y = b.value<SoftmaxOp>(x.dtype(), x.shape(), x, b.integer("axis", x.rank() - 1));
    op->getResult(0).replaceAllUsesWith(reshape(y, shape_of(op->getResult(0))));
  }
  remove_dead_code(module);
  return near_misses(module, shared);
}

}  // namespace weft::passes
