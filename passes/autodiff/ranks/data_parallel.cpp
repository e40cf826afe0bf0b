// The job's loss is the sum of the ranks' losses, each times its share of the examples. The share goes into
// the cotangent, so that it also weighs what flows back to other ranks through a collective.
//
// Ranks with other numbers of examples compile other programs, whose buckets must still match. So buckets
// follow from the order in which the user's graph uses its variables, before any pass looks at a size.

#include "weft/passes/data_parallel.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Support/xxhash.h>

#include "autodiff/ranks/own_values.h"
#include "autodiff/ranks/shared_conditions.h"
#include "weft/ir/bounds.h"
#include "weft/ir/collectives.h"
#include "weft/ir/sparse.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// Each rank has this many draws of a generator to itself. Rank 0 draws what one process would.
constexpr uint64_t draws_per_rank = uint64_t{1} << 40;

void separate_random_numbers(Function entry) {
  mlir::Value first_draw;
  entry.walk([&](RandomBitsOp op) {
    if (!first_draw) {
      Builder at_start(op.getLoc(), entry.getBody());
      first_draw = cast(membership(at_start).first, u64) * draws_per_rank;
    }
    Builder b(op);
    op.getStreamMutable().set(b(op.getStream()) + broadcast(b(first_draw), shape_of(op.getStream())));
  });
}

/// The positions of the inputs that are variables.
std::vector<unsigned> variables_of(GradOp grad) {
  std::vector<unsigned> positions;
  for (auto [position, input] : llvm::enumerate(grad.getInputs()))
    if (input.getDefiningOp<ReadOp>() ||
        llvm::is_contained(grad.getOfVariables().value_or(Extents()), position))
      positions.push_back(position);
  return positions;
}

bool trains(mlir::Operation* op) {
  auto grad = llvm::dyn_cast<GradOp>(op);
  return grad && (grad->hasAttr(sparse_marker) || !variables_of(grad).empty());
}

Expr examples_of(Builder& b, Function entry, const Averaging& averaging) {
  const Signature signature = signature_of(entry);
  if (signature.inputs.empty()) return b.constant(i64, {}, 1);
  if (averaging.batch_input < 0 || averaging.batch_input >= std::ssize(signature.inputs))
    fail_at(entry.getLoc(), "data_parallel: batch_input is {}, but '{}' has {} inputs", averaging.batch_input,
            signature.name, signature.inputs.size());
  const Port& port = signature.inputs[averaging.batch_input];
  if (averaging.batch_axis < 0 || averaging.batch_axis >= std::ssize(port.type.shape))
    fail_at(entry.getLoc(),
            "data_parallel: input '{}' is {}, which has no axis {} to count the examples along; set "
            "batch_input and batch_axis",
            port.name, to_string(port.type), averaging.batch_axis);
  const Expr length = port.axes.empty() ? Expr() : length_of(b, entry, port.axes[averaging.batch_axis]);
  return length ? length : b.constant(i64, {}, port.type.shape[averaging.batch_axis]);
}

uint64_t hash_of(const Module& module, Function entry, std::string_view precision) {
  std::string text(precision);
  llvm::raw_string_ostream stream(text);
  entry->print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  // A tensor constant prints as its name alone.
  for (ReadOp read : entry.getOps<ReadOp>()) {
    if (!module.variable(read.getVariable()).getConstant()) continue;
    const auto bytes = module.data(read.getVariable()).storage().raw_span();
    stream << ' ' << llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
  }
  return llvm::xxh3_64bits(text) | 1;
}

/// The averaging of one entry's gradients.
class Averager {
 public:
  Averager(Function entry, const Averaging& averaging) : entry_(entry), averaging_(averaging) {}

  /// Adds the buckets, which gradients of gradients then pass through.
  void before_differentiation(const Module& module, std::string_view precision) {
    std::vector<GradOp> grads;
    for (mlir::Operation* op : ops_within(entry_)) {
      places_.try_emplace(op, places_.size());
      if (trains(op)) grads.push_back(llvm::cast<GradOp>(op));
    }
    if (grads.empty()) return;
    if (!averaging_.loss_is_sum) weigh(grads);
    for (GradOp grad : grads) add_buckets(grad);
    for (mlir::Operation* op : ops_within(entry_))
      if (llvm::isa<ConcatOp>(op) && op->hasAttr(sparse_marker)) gather_rows(llvm::cast<ConcatOp>(op));
    entry_->setAttr(data_parallel_marker, mlir::Builder(entry_).getI64IntegerAttr(
                                              static_cast<int64_t>(hash_of(module, entry_, precision))));
  }

  /// Moves each bucket up to its last gradient, past the collectives of the rest of the backward pass.
  void after_differentiation() const {
    mlir::Operation* previous = nullptr;
    for (AllReduceOp bucket : outermost_buckets_) {
      for (mlir::Value gradient : bucket.getInputs())
        if (mlir::Operation* source = gradient.getDefiningOp();
            source != nullptr && (previous == nullptr || previous->isBeforeInBlock(source)))
          previous = source;
      if (previous != nullptr) bucket->moveAfter(previous);
      excuse_if_idle(bucket);
      previous = bucket;
    }
  }

 private:
  void weigh(const std::vector<GradOp>& grads) {
    Builder at_start(grads.front()->getLoc(), entry_.getBody());
    const Expr examples = examples_of(at_start, entry_, averaging_);
    is_idle_ = splat_of(examples).value_or(1).as<int64_t>() == 0;
    const Expr all_examples = all_reduce(Reduction::sum, examples);
    for (GradOp grad : grads) {
      for (mlir::Operation* op : dependency_order(grad.getOutput(), [](mlir::Value) { return true; }))
        if (op->removeAttr(batch_mean_marker)) share_count(llvm::cast<DivOp>(op), examples, all_examples);
      Builder b(grad);
      const Expr cotangent = widen(b(grad.getCotangent()));
      const Expr own = cast(b(examples), cotangent.dtype()),
                 share = own / cast(b(all_examples), cotangent.dtype());
      grad.getCotangentMutable().set(
          cast(cotangent * broadcast(share, cotangent.shape()), dtype_of(grad.getCotangent())));
    }
  }

  /// Divides by this rank's share of all ranks' counts, so that the shares of the quotients add up to the
  /// mean.
  static void share_count(DivOp mean, mlir::Value examples, mlir::Value all_examples) {
    Builder b(mean);
    const Expr all = all_reduce(Reduction::sum, b(mean->getOperand(1)));
    const Expr weighted = all * cast(b(examples), all.dtype());
    mean->setOperand(1, weighted / cast(b(all_examples), all.dtype()));
  }

  /// The place of the first op that uses a value, which the backward pass reaches last.
  size_t first_use(mlir::Value value) const {
    size_t first = SIZE_MAX;
    for (mlir::Operation* user : value.getUsers())
      if (!llvm::isa<GradOp>(user)) first = std::min(first, places_.lookup_or(user, SIZE_MAX));
    return first == SIZE_MAX ? 0 : first;
  }

  void add_buckets(GradOp grad) {
    std::vector<std::pair<size_t, unsigned>> order;
    for (const unsigned position : variables_of(grad))
      order.emplace_back(first_use(grad.getInputs()[position]), position);
    llvm::sort(order, std::greater());

    Builder b(grad);
    b.setInsertionPointAfter(grad);
    struct Bucket {
      Values gradients;
      int64_t bytes = 0;
    };
    llvm::MapVector<mlir::Type, Bucket> open;  // by element type
    for (const unsigned position : llvm::make_second_range(order)) {
      const mlir::Value gradient = grad.getResult(position);
      Bucket& bucket = open[element_type(b.getContext(), dtype_of(gradient))];
      bucket.gradients.push_back(gradient);
      bucket.bytes += size_of(gradient) * size_of(compute_type(dtype_of(gradient)));
      if (bucket.bytes >= averaging_.bucket_bytes) send(b, std::exchange(bucket, {}).gradients);
    }
    for (const Bucket& bucket : llvm::make_second_range(open))
      if (!bucket.gradients.empty()) send(b, bucket.gradients);
  }

  void send(Builder& b, const Values& gradients) {
    AllReduceOp bucket = all_reduce(b, Reduction::sum, gradients);
    for (auto [own, combined] : llvm::zip(gradients, bucket.getResults()))
      mlir::Value(own).replaceAllUsesExcept(combined, bucket);
    // Differentiation may replace a body, with all that is in it.
    if (bucket->getParentOp() == entry_)
      outermost_buckets_.push_back(bucket);
    else
      excuse_if_idle(bucket);
  }

  /// The rows of a sparse variable's gradient are not summed here, since each rank has its own.
  void gather_rows(ConcatOp own) const {
    Builder b(own);
    const Extents shape = shape_of(own);
    const Expr all =
        b.value<AllGatherOp>(dtype_of(own), shape, reshape(b(own.getOperand(0)), shape.drop_front()));
    excuse_if_idle(all.getDefiningOp());
    ir::replace(own, all);
  }

  /// The mean loss of no examples is NaN, and must not reach the other ranks.
  void excuse_if_idle(mlir::Operation* bucket) const {
    if (!is_idle_) return;
    Builder b(bucket);
    for (mlir::OpOperand& operand : bucket->getOpOperands()) {
      const Expr gradient = b(operand.get());
      operand.set(keep(equal(gradient, gradient), gradient));
    }
  }

  Function entry_;
  const Averaging& averaging_;
  llvm::DenseMap<mlir::Operation*, size_t> places_;
  std::vector<AllReduceOp> outermost_buckets_;
  bool is_idle_ = false;
};

}  // namespace

void differentiate_over_ranks(Module& module, const Averaging& averaging, std::string_view precision) {
  if (averaging.bucket_bytes < 1)
    fail("data_parallel: expected a bucket_bytes of 1 or more, found {}", averaging.bucket_bytes);
  std::vector<Averager> averagers;
  for (Function entry : module.entries()) {
    separate_random_numbers(entry);
    averagers.emplace_back(entry, averaging).before_differentiation(module, precision);
  }
  differentiate(module);
  for (const Averager& averager : averagers) averager.after_differentiation();
  for (Function entry : module.entries()) {
    if (!entry->hasAttr(data_parallel_marker)) continue;
    const WeightSources sources(module, entry);
    check_shared_conditions(entry, sources);
    const auto hash = static_cast<int64_t>(check_own_values(module, entry, sources));
    entry->setAttr(update_marker, mlir::Builder(entry).getI64IntegerAttr(hash));
    llvm::SmallVector<llvm::StringRef> reads;
    for (ReadOp read : entry.getOps<ReadOp>())
      if (module.variable(read.getVariable()).getFrozen() && sources.values.contains(read))
        reads.push_back(read.getVariable());
    llvm::sort(reads);
    entry->setAttr(update_reads_marker, mlir::Builder(entry).getStrArrayAttr(reads));
  }
}

void differentiate_alone(Module& module) {
  std::vector<Function> training = module.entries();
  std::erase_if(training, [](Function entry) { return llvm::none_of(ops_within(entry), trains); });
  differentiate(module);
  for (Function entry : training)
    if (examples_reach_weights(entry, WeightSources(module, entry)))
      entry->setAttr(alone_marker, mlir::UnitAttr::get(module.context()));
}

}  // namespace weft::passes
