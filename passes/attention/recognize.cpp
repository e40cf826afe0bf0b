// Finds attention in plain ops: a softmax with a chain of ops before it from one matmul, and a chain after it
// to another. No value on the way may have a second use. A gradient that is asked for is one, so this is safe
// before autodiff.

#include "attention/chain.h"
#include "weft/ir/attention.h"
#include "weft/ir/index_map.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// No model has more ops between its scores and its softmax, and the search branches at each.
constexpr int max_steps = 12;

/// Each use is the operand through which an op gets the scores or the probabilities.
using Chain = llvm::SmallVector<mlir::OpOperand*>;

bool passes_along(mlir::Operation* op) {
  return has<trait::Pointwise>(op) || has<trait::Movement>(op) ||
         llvm::isa_and_nonnull<StopGradientOp, CustomGradientOp, ReluOp, SigmoidOp>(op);
}

/// The uses from a matmul's result up to `use`, preferring the shortest way through values with no other use.
/// Empty if no matmul is near.
Chain chain_to(mlir::OpOperand& use) {
  std::vector<Chain> open{{&use}};
  llvm::SmallDenseSet<mlir::Operation*> seen;
  Chain shared;
  for (size_t next = 0; next < open.size(); ++next) {
    const Chain chain = open[next];
    mlir::Operation* op = chain.front()->get().getDefiningOp();
    if (llvm::isa_and_nonnull<MatmulOp>(op)) {
      if (llvm::all_of(chain, [](mlir::OpOperand* each) { return each->get().hasOneUse(); })) return chain;
      if (shared.empty()) shared = chain;
    }
    const auto steps =
        llvm::count_if(chain, [](mlir::OpOperand* each) { return !only_renames(each->getOwner()); });
    if (!passes_along(op) || steps > max_steps || !seen.insert(op).second) continue;
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (!is_float(dtype_of(operand.get())) || size_of(operand.get()) != size_of(use.get())) continue;
      open.push_back(chain);
      open.back().insert(open.back().begin(), &operand);
    }
  }
  return shared;
}

/// The uses from `value` to a matmul. Empty if no matmul is near.
Chain chain_from(mlir::Value value, int steps = 0) {
  for (mlir::OpOperand& use : value.getUses())
    if (llvm::isa<MatmulOp>(use.getOwner())) return {&use};
  if (steps == max_steps) return {};
  for (mlir::OpOperand& use : value.getUses()) {
    mlir::Operation* op = use.getOwner();
    if (!passes_along(op) || !is_float(dtype_of(op->getResult(0)))) continue;
    Chain rest = chain_from(op->getResult(0), steps + 1);
    if (!rest.empty()) rest.insert(rest.begin(), &use);
    return rest;  // with one use there is no other way, and with several it is refused in any case
  }
  return {};
}

mlir::Value other_operand(mlir::OpOperand* use) {
  return use->getOwner()->getOperand(1 - use->getOperandNumber());
}

class Candidate {
 public:
  explicit Candidate(SoftmaxOp softmax)
      : softmax_(softmax), before_(chain_to(softmax.getInputMutable())), after_(chain_from(softmax)) {}

  bool is_between_matmuls() const {
    return !before_.empty() && !after_.empty() && size_of(softmax_->getResult(0)) > 0;
  }

  /// Why it is not attention, or an empty string.
  std::string objection() {
    if (softmax_.getAxis() != std::ssize(shape_of(softmax_)) - 1 ||
        shape_of(softmax_).back() != shape_of(scores()).back())
      return "it is not along the last axis of the scores";
    for (const auto& [chain, name] : {std::pair(&before_, "scores"), std::pair(&after_, "probabilities")}) {
      for (mlir::OpOperand* use : *chain) {
        mlir::Operation* op = use->getOwner();
        if (!use->get().hasOneUse())
          return fmt::format("the {} have another use, so they must be stored", name);
        if (op->getBlock() != scores()->getBlock())
          return fmt::format("the {} enter a loop, a branch or a checkpoint", name);
        if (use == chain->back() || only_renames(op)) continue;
        if (const char* what = chain == &before_ ? unknown_to_scores(use) : unknown_to_probabilities(use))
          return fmt::format("the {} pass through {} ({}), {}", name, mnemonic(op), describe(op->getLoc()),
                             what);
      }
    }
    if (after_.back()->getOperandNumber() != 0)
      return "the probabilities are on the right of the second matmul";
    const int64_t first = batches_of(scores()), second = batches_of(product());
    if (shape_of(product().getLhs()).back() != shape_of(scores()).back() ||
        (first != second && std::min(first, second) > 1))
      return "the two matmuls divide the scores into different matrices";
    if (!rounds_last()) return "the scores are rounded with a bias, and then changed in a wider type";
    return "";
  }

  void replace() {
    Builder b(product());
    b.setLoc(softmax_.getLoc());
    const int64_t batches = std::max(batches_of(scores()), batches_of(product())),
                  keys = shape_of(scores()).back();
    const Shape shape{batches, size_of(scores()) / (batches * keys), keys};
    const DType dtype = kernel_type();
    const auto per_score = [&](mlir::Value x) { return reshape(b(x), shape); };
    const auto matrices = [&](Expr x) {
      const auto [count, rows, columns] = split_at(x.shape(), x.rank() - 2);
      return broadcast(reshape(cast(x, dtype), {count, rows, columns}), {batches, rows, columns});
    };
    const Expr key = matrices(transpose(b(scores().getRhs()))), value = matrices(b(product().getRhs()));
    Expr query = reshape(cast(b(scores().getLhs()), dtype), with_extent(shape, 2, key.shape().back()));
    Attention attention = Attention::plain(query, key, value);

    // So far the scores are select(mask, query * key^T, 0) + bias, where a null bias is none. The bias has
    // the type that the scores have at that step.
    Expr mask = b(attention.mask), bias;
    for (mlir::OpOperand* use : llvm::drop_end(before_)) {
      mlir::Operation* op = use->getOwner();
      if (auto choice = llvm::dyn_cast<SelectOp>(op)) {
        const bool is_kept = use->getOperandNumber() == 1;
        const Expr condition = per_score(choice.getCondition()),
                   kept = is_kept ? condition : apply<NotOp>(condition);
        mask = splat_of(mask) ? kept : mask & kept;
        const Expr filler = per_score(op->getOperand(is_kept ? 2 : 1));
        bias = select(kept, bias ? bias : filler.like(0), filler);
      } else if (llvm::isa<CastOp>(op) && bias) {
        bias = cast(bias, dtype_of(op->getResult(0)));
      } else if (llvm::isa<AddOp, SubOp>(op)) {
        const Expr other = per_score(other_operand(use)), term = llvm::isa<AddOp>(op) ? other : -other;
        bias = bias ? bias + term : term;
      } else if (llvm::isa<MulOp, DivOp>(op)) {
        const Expr factor = per_score(other_operand(use));
        const auto scaled = [&](Expr x) {
          const Expr each = broadcast(cast(slice(factor, 2, 0, 1), x.dtype()), x.shape());
          return llvm::isa<MulOp>(op) ? x * each : x / each;
        };
        query = scaled(query);
        if (bias) bias = scaled(bias);
      }
    }
    for (mlir::OpOperand* use : llvm::drop_end(after_)) {
      if (!llvm::isa<MulOp, DivOp>(use->getOwner())) continue;
      const Expr factor = cast(per_score(other_operand(use)), dtype);
      attention.keep =
          llvm::isa<MulOp>(use->getOwner()) ? b(attention.keep) * factor : b(attention.keep) / factor;
    }
    attention.query = query;
    attention.mask = mask;
    if (bias) attention.bias = cast(bias, sum_type());
    attention.tighten_limits(b);
    const Expr output = b(attention.build(b).getOutput());
    product().replaceAllUsesWith(reshape(cast(output, dtype_of(product())), shape_of(product())));
  }

 private:
  MatmulOp scores() const { return before_.front()->get().getDefiningOp<MatmulOp>(); }
  MatmulOp product() const { return llvm::cast<MatmulOp>(after_.back()->getOwner()); }
  static int64_t batches_of(MatmulOp op) { return element_count(shape_of(op).drop_back(2)); }

  DType kernel_type() const {
    return dtype_of(before_.back()->get()) == f64 || dtype_of(product()) == f64 ? f64 : f32;
  }

  /// The narrowest type that the scores have once they are biased. The kernel must round them to it, since
  /// that is how a large finite mask swallows them.
  DType sum_type() const {
    DType narrowest = kernel_type();
    bool is_biased = false;
    for (mlir::OpOperand* use : before_) {
      if (is_biased && size_of(dtype_of(use->get())) < size_of(narrowest)) narrowest = dtype_of(use->get());
      is_biased |= llvm::isa<AddOp, SubOp>(use->getOwner());
    }
    return narrowest;
  }

  /// Whether that rounding can come last: no later op makes a number that the type lacks.
  bool rounds_last() const {
    const DType narrowest = sum_type();
    if (narrowest == kernel_type()) return true;
    for (mlir::OpOperand* use : llvm::reverse(llvm::drop_end(before_))) {
      mlir::Operation* op = use->getOwner();
      if (dtype_of(op->getResult(0)) == narrowest) break;
      if (llvm::isa<AddOp, SubOp, MulOp, DivOp>(op)) return false;
      if (!llvm::isa<SelectOp>(op)) continue;
      const std::optional<Scalar> filler = number_in(op->getOperand(3 - use->getOperandNumber()));
      if (!filler || filler->to(narrowest).as<double>() != filler->as<double>()) return false;
    }
    return true;
  }

  const char* unknown_to_scores(mlir::OpOperand* use) const {
    mlir::Operation* op = use->getOwner();
    const bool is_first = use->getOperandNumber() == 0;
    if (auto cast = llvm::dyn_cast<CastOp>(op)) {
      // Arithmetic on narrow scores goes back to their type after each op. Only `sum_type` keeps that
      // rounding.
      const bool widens = size_of(dtype_of(cast)) > size_of(dtype_of(use->get()));
      return widens || dtype_of(cast) == dtype_of(scores()) ? nullptr : "which rounds them";
    }
    if (llvm::isa<AddOp, SelectOp>(op) || (llvm::isa<SubOp>(op) && is_first)) return nullptr;
    if (!llvm::isa<MulOp>(op) && !(llvm::isa<DivOp>(op) && is_first))
      return "which is not a scale, a bias or a mask";
    const mlir::Value factor = other_operand(use);
    const Extents shape = shape_of(factor);
    const bool is_uniform = !shape.empty() && shape.back() == shape_of(scores()).back() &&
                            !varies_along(factor, std::ssize(shape) - 1);
    return is_uniform ? nullptr : "by a factor that differs from key to key";
  }

  static const char* unknown_to_probabilities(mlir::OpOperand* use) {
    mlir::Operation* op = use->getOwner();
    const bool is_known =
        llvm::isa<CastOp, MulOp>(op) || (llvm::isa<DivOp>(op) && use->getOperandNumber() == 0);
    return is_known ? nullptr : "which is not a cast or a factor";
  }

  SoftmaxOp softmax_;
  Chain before_, after_;
};

}  // namespace

std::vector<std::string> recognize_attention(Module& module) {
  std::vector<std::string> remarks;
  std::vector<SoftmaxOp> softmaxes;
  const auto is_matmul = [](MatmulOp) { return mlir::WalkResult::interrupt(); };
  if (!module.op().walk(is_matmul).wasInterrupted()) return remarks;

  remove_dead_code(module);
  for (Function entry : module.entries()) find_softmaxes(entry);
  remove_dead_code(module);
  module.op().walk([&](SoftmaxOp softmax) { softmaxes.push_back(softmax); });
  for (SoftmaxOp softmax : softmaxes) {
    Candidate candidate(softmax);
    if (!candidate.is_between_matmuls()) continue;
    if (const std::string objection = candidate.objection(); !objection.empty())
      remarks.push_back(located(softmax.getLoc(), "this softmax is not fused as attention: " + objection));
    else
      candidate.replace();
  }
  remove_dead_code(module);
  return remarks;
}

}  // namespace weft::passes
