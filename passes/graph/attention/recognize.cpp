// Finds attention in plain ops: a softmax with a chain of ops before it from one matmul, and a chain after it
// to another. No value on the way may have a second use. A gradient that is asked for is one, so this is safe
// before autodiff.

#include <llvm/ADT/SetVector.h>

#include "graph/attention/chain.h"
#include "graph/attention/product.h"
#include "graph/attention/softmax.h"
#include "weft/ir/attention.h"
#include "weft/ir/index_map.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

mlir::Value other_operand(mlir::OpOperand* use) {
  return use->getOwner()->getOperand(1 - use->getOperandNumber());
}

/// Whether a value may depend on one that a gradient is asked for.
bool needs_gradient(mlir::Value value, llvm::ArrayRef<GradOp> grads) {
  llvm::DenseSet<mlir::Value> wanted;
  for (GradOp grad : grads) wanted.insert_range(grad.getInputs());
  llvm::SetVector<mlir::Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    mlir::Value source = sources[next];
    if (wanted.contains(source)) return true;
    // A body's argument may come from anything that its op reads.
    mlir::Operation* op =
        source.getDefiningOp() != nullptr ? source.getDefiningOp() : source.getParentBlock()->getParentOp();
    if (is_float(dtype_of(source)) && !llvm::isa<StopGradientOp, Function>(op))
      sources.insert_range(dependencies(op));
  }
  return false;
}

/// `where(isnan(p), 0, p)`, if that is the only use of a softmax `p`. It is how PyTorch's exporters make
/// zeros of a row that sees no key.
SelectOp guard_of(SoftmaxOp softmax) {
  SelectOp guard;
  CompareOp test;
  for (mlir::Operation* user : softmax->getUsers()) {
    if (!guard) guard = llvm::dyn_cast<SelectOp>(user);
    if (!test) test = llvm::dyn_cast<CompareOp>(user);
    if (user != guard && user != test) return nullptr;
  }
  const bool fits = guard && test && test->hasOneUse() && test.getComparison() == Comparison::ne &&
                    test.getLhs() == test.getRhs() && guard.getCondition() == test &&
                    guard.getIfFalse() == softmax &&
                    number_in(guard.getIfTrue()).value_or(1).as<double>() == 0;
  return fits ? guard : nullptr;
}

class Candidate {
 public:
  explicit Candidate(SoftmaxOp softmax)
      : softmax_(softmax),
        guard_(guard_of(softmax)),
        before_(chain_to(softmax.getInputMutable())),
        after_(chain_from(guard_ ? guard_.getResult() : softmax.getResult(), is_operand_of<MatmulOp>)) {
    if (!is_between_matmuls()) return;
    scores_ = Product::first(before_, shape_of(softmax).back());
    product_ = Product::second(after_);
  }

  bool is_between_matmuls() const {
    return !before_.empty() && !after_.empty() && size_of(softmax_->getResult(0)) > 0;
  }

  /// Why it is not attention, or an empty string.
  std::string objection() {
    if (softmax_.getAxis() != std::ssize(shape_of(softmax_)) - 1 ||
        shape_of(softmax_).back() != scores_.columns())
      return "it is not along the last axis of the scores";
    for (const auto& [chain, name] : {std::pair(&before_, "scores"), std::pair(&after_, "probabilities")}) {
      for (mlir::OpOperand* use : *chain) {
        mlir::Operation* op = use->getOwner();
        if (!use->get().hasOneUse())
          return fmt::format("the {} have another use, so they must be stored", name);
        if (op->getBlock() != scores_.op->getBlock())
          return fmt::format("the {} enter a loop, a branch or a checkpoint", name);
        if (use == chain->back() || only_renames(op) || op == scores_.transposition ||
            op == product_.transposition)
          continue;
        if (const char* what = chain == &before_ ? unknown_to_scores(use) : unknown_to_probabilities(use))
          return fmt::format("the {} pass through {} ({}), {}", name, mnemonic(op), describe(op->getLoc()),
                             what);
      }
    }
    if (after_.back()->getOperandNumber() != 0 && !product_.is_transposed)
      return "the probabilities are on the right of the second matmul";
    const int64_t first = scores_.batches(), second = product_.batches();
    if (product_.depth() != scores_.columns() || (first != second && std::min(first, second) > 1))
      return "the two matmuls divide the scores into different matrices";
    if (!rounds_last()) return "the scores are rounded with a bias, and then changed in a wider type";
    return "";
  }

  /// The op that gives a mask or a bias a gradient by scaling it, or null.
  mlir::Operation* learned_scale_of_bias(llvm::ArrayRef<GradOp> grads) const {
    bool is_biased = false;
    for (mlir::OpOperand* use : before_) {
      mlir::Operation* op = use->getOwner();
      if (is_biased && llvm::isa<MulOp, DivOp>(op) && needs_gradient(other_operand(use), grads)) return op;
      is_biased |= llvm::isa<AddOp, SubOp, SelectOp>(op);
    }
    return nullptr;
  }

  void replace() {
    Builder b(product_.op);
    b.setLoc(softmax_.getLoc());
    const int64_t batches = std::max(scores_.batches(), product_.batches()), keys = scores_.columns();
    const Shape shape{batches, element_count(scores_.shape()) / (batches * keys), keys};
    const DType dtype = kernel_type();
    const auto per_score = [&](mlir::Value x) { return reshape(b(x), shape); };
    const auto matrices = [&](Expr x) {
      const auto [count, rows, columns] = split_at(x.shape(), x.rank() - 2);
      return broadcast(reshape(cast(x, dtype), {count, rows, columns}), {batches, rows, columns});
    };
    const Expr key = matrices(transpose(scores_.right(b))), value = matrices(product_.right(b));
    Expr query = reshape(cast(scores_.left(b), dtype), with_extent(shape, 2, key.shape().back()));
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
    attention.zero_masked_rows = guard_ != nullptr;
    if (bias) attention.bias = cast(bias, sum_type());
    attention.tighten_limits(b);
    product_.replace_by(b(attention.build(b).getOutput()));
  }

 private:
  DType kernel_type() const {
    return dtype_of(before_.back()->get()) == f64 || product_.dtype() == f64 ? f64 : f32;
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
      return widens || dtype_of(cast) == scores_.dtype() ? nullptr : "which rounds them";
    }
    if (llvm::isa<BroadcastOp>(op)) return "which repeats them";
    if (llvm::isa<AddOp, SelectOp>(op) || (llvm::isa<SubOp>(op) && is_first)) return nullptr;
    if (!llvm::isa<MulOp>(op) && !(llvm::isa<DivOp>(op) && is_first))
      return "which is not a scale, a bias or a mask";
    const mlir::Value factor = other_operand(use);
    const Extents shape = shape_of(factor);
    const bool is_uniform =
        !shape.empty() && shape.back() == scores_.columns() && !varies_along(factor, std::ssize(shape) - 1);
    return is_uniform ? nullptr : "by a factor that differs from key to key";
  }

  static const char* unknown_to_probabilities(mlir::OpOperand* use) {
    mlir::Operation* op = use->getOwner();
    const bool is_known =
        llvm::isa<CastOp, MulOp>(op) || (llvm::isa<DivOp>(op) && use->getOperandNumber() == 0);
    return is_known ? nullptr : "which is not a cast or a factor";
  }

  SoftmaxOp softmax_;
  SelectOp guard_;
  Chain before_, after_;
  Product scores_, product_;
};

}  // namespace

std::vector<std::string> recognize_attention(Module& module) {
  std::vector<std::string> remarks;
  std::vector<SoftmaxOp> softmaxes;
  const auto is_matmul = [](MatmulOp) { return mlir::WalkResult::interrupt(); };
  if (!module.op().walk(is_matmul).wasInterrupted()) return remarks;

  remove_dead_code(module);
  remarks = find_softmaxes(module);
  module.op().walk([&](SoftmaxOp softmax) { softmaxes.push_back(softmax); });
  std::vector<GradOp> grads;
  module.op().walk([&](GradOp grad) { grads.push_back(grad); });
  for (SoftmaxOp softmax : softmaxes) {
    Candidate candidate(softmax);
    if (!candidate.is_between_matmuls()) continue;
    if (const std::string objection = candidate.objection(); !objection.empty()) {
      remarks.push_back(not_fused(softmax, objection));
      continue;
    }
    if (mlir::Operation* scale = candidate.learned_scale_of_bias(grads))
      remarks.push_back(
          located(scale->getLoc(),
                  "attention stores a gradient for every score, since this factor has a gradient and scales "
                  "a mask or a bias; scale the scores before them instead"));
    candidate.replace();
  }
  remove_dead_code(module);
  return remarks;
}

}  // namespace weft::passes
