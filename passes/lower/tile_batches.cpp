// The first layers of a convolutional network have few weights and, for a batch, results that no cache holds.
// Such a chain of ops becomes a loop, which takes a few examples at a time through all of it.
//
// An op is *row-wise* if cutting its result and some operands into equal pieces along their outer axes gives
// an op of the same kind for each piece. The *outer axis* of a value is its first that is longer than 1.

#include <numeric>

#include "lower/counted_loop.h"
#include "weft/ir/bounds.h"
#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// A few results of this size fit in a processor's last cache, and are still large enough to share among many
// threads.
constexpr size_t cached_bytes = 4 << 20;
// Rows that divide only into smaller pieces, as a prime number of them does, stay whole.
constexpr size_t min_piece_bytes = 256 << 10;
// Each trip reads the weights again.
constexpr size_t max_weight_bytes = 1 << 20;
// What leaves the loop is copied once more, so the chain must keep this many times as much in the cache.
constexpr size_t min_saving = 2;
// Fusion inlines no longer paths, and each loop would otherwise repeat all that came before it.
constexpr int max_repeated_ops = 64;

size_t bytes_of(mlir::Value value) { return type_of(value).bytes(); }
int64_t outer_axis(mlir::Value value) {
  return llvm::find_if(shape_of(value), [](int64_t extent) { return extent > 1; }) - shape_of(value).begin();
}
int64_t rows_of(mlir::Value value) { return size_of(value) > 1 ? shape_of(value)[outer_axis(value)] : 1; }
bool is_large(mlir::Operation* op) { return bytes_of(op->getResult(0)) > cached_bytes; }
bool has_own_kernel(mlir::Operation* op) { return llvm::isa<MatmulOp, WinogradOp, ReduceOp>(op); }

/// How many of an op's first operands are cut with its result, if it is row-wise.
std::optional<unsigned> cut_operands(mlir::Operation* op) {
  const auto all_if = [&](bool holds) { return holds ? std::optional(op->getNumOperands()) : std::nullopt; };
  if (op->getNumResults() != 1 || rows_of(op->getResult(0)) == 1) return std::nullopt;
  if (has<trait::Pointwise>(op) || llvm::isa<ReshapeOp, MaterializeOp>(op)) return all_if(true);
  if (op->getNumOperands() == 0) return std::nullopt;
  const mlir::Value first = op->getOperand(0);
  const int64_t axis = outer_axis(op->getResult(0)), from_end = std::ssize(shape_of(op->getResult(0))) - axis;
  if (auto moved = llvm::dyn_cast<TransposeOp>(op))
    return all_if(moved.getPermutation()[axis] == outer_axis(first));
  if (llvm::isa<ReduceOp>(op)) return all_if(outer_axis(first) == axis);
  if (llvm::isa<SliceOp, ConcatOp, WindowOp>(op))
    return all_if(op->getAttrOfType<mlir::IntegerAttr>("axis").getInt() > axis);
  if (llvm::isa<BroadcastOp>(op)) return std::ssize(shape_of(first)) - outer_axis(first) == from_end ? 1 : 0;
  if (llvm::isa<MatmulOp>(op) && from_end > 2) return all_if(true);
  const bool has_weights = llvm::isa<MatmulOp>(op) ? from_end == 2 : llvm::isa<WinogradOp>(op) && axis == 0;
  if (has_weights && bytes_of(op->getOperand(1)) <= max_weight_bytes) return 1;
  return std::nullopt;
}

/// A multiple of each number of pieces that an op can be cut into.
int64_t most_pieces(mlir::Operation* op) {
  const std::optional<unsigned> count = cut_operands(op);
  if (!count) return 1;
  int64_t pieces = rows_of(op->getResult(0));
  for (mlir::Value operand : op->getOperands().take_front(*count))
    pieces = std::gcd(pieces, rows_of(operand));
  return pieces;
}

/// Row-wise ops in the order of their block, between which no other op needs any of them.
class Chain {
 public:
  /// False if the chain has to end before this op.
  bool visit(mlir::Operation* op) {
    const int64_t pieces = std::gcd(pieces_, most_pieces(op));
    const bool begins = pieces > 1 && has_own_kernel(op) && is_large(op);
    const auto is_member = [&](mlir::Value value) { return ops_.contains(value.getDefiningOp()); };
    bool follows = llvm::any_of(op->getOperands(), is_member);
    for (mlir::Region& body : op->getRegions())
      body.walk([&](mlir::Operation* inner) { follows |= llvm::any_of(inner->getOperands(), is_member); });
    if (!follows && !begins) return true;
    // With no large result left to read, it takes only the epilogue of its last kernel.
    if (pieces == 1 || (has_own_kernel(op) && unread_ == 0 && !ops_.empty()) ||
        llvm::any_of(op->getOperands().drop_front(cut_operands(op).value_or(0)), is_member))
      return false;
    for (mlir::Value operand : op->getOperands())
      unread_ -= is_member(operand) && is_large(operand.getDefiningOp());
    if (is_large(op)) unread_ += op->getResult(0).getNumUses();
    ops_.insert(op);
    pieces_ = pieces;
    return true;
  }

  /// Puts a loop in its place before `next`, if that saves enough.
  void tile(mlir::Operation* next) {
    find_results();
    size_t kept = 0, largest = 0, copied = 0;
    for (mlir::Operation* op : llvm::make_filter_range(ops_, has_own_kernel)) {
      kept += is_large(op) ? bytes_of(op->getResult(0)) : 0;
      largest = std::max(largest, bytes_of(op->getResult(0)));
    }
    for (mlir::Value result : results_) copied += bytes_of(result);
    if (kept <= min_saving * copied) return;
    const int64_t most_trips = largest / min_piece_bytes;
    trips_ = std::min<int64_t>(llvm::divideCeil(largest, cached_bytes), pieces_);
    while (trips_ <= most_trips && pieces_ % trips_ != 0) ++trips_;
    if (trips_ > most_trips) return;

    Builder b(next);
    b.setLoc(ops_.front()->getLoc());
    const mlir::ValueRange stacks = make_loop(b);
    for (auto [result, stack] : llvm::zip_equal(results_, stacks))
      result.replaceUsesWithIf(reshape(b(stack), shape_of(result)),
                               [&](mlir::OpOperand& use) { return is_outside(use.getOwner()); });
    for (mlir::Operation* op : ops_)
      if (views_.contains(op)) op->moveBefore(next);
  }

 private:
  bool is_outside(mlir::Operation* op) const { return !ops_.contains(op) || views_.contains(op); }

  void find_results() {
    for (mlir::Operation* op : llvm::reverse(ops_)) {
      if (llvm::none_of(op->getUsers(), [&](mlir::Operation* user) { return is_outside(user); })) continue;
      if (has<trait::Movement>(op))
        views_.insert(op);
      else
        results_.push_back(op->getResult(0));
    }
  }

  Shape piece_shape(mlir::Value value) const {
    return with_extent(shape_of(value), outer_axis(value), rows_of(value) / trips_);
  }
  Shape stack_shape(mlir::Value value, int64_t count) const {
    Shape shape = piece_shape(value);
    shape.insert(shape.begin(), count);
    return shape;
  }

  mlir::ValueRange make_loop(Builder& b) {
    Values blanks;
    for (mlir::Value result : results_)
      blanks.push_back(b.value<BlankOp>(dtype_of(result), stack_shape(result, trips_), {}));
    const mlir::OpBuilder::InsertionGuard after_loop(b);
    return counted_loop(b, trips_, blanks, [&](Expr trip, mlir::ValueRange stacks) {
      for (mlir::Operation* op : ops_) piece(op->getResult(0), trip);
      Values next;
      for (auto [result, stack] : llvm::zip_equal(results_, stacks))
        next.push_back(
            dynamic_update(b(stack), trip, reshape(b(piece(result, trip)), stack_shape(result, 1)), 0));
      return next;
    });
  }

  /// Whether an op that leads into the chain is repeated in the loop. Schedules look there for windows, and
  /// arithmetic that stayed outside would be stored whole, unless it `is_stored` anyway.
  bool is_repeated(mlir::Operation* op, bool is_stored) const {
    if (op == nullptr || most_pieces(op) % trips_ != 0) return false;
    if (has<trait::Movement>(op)) return true;
    return llvm::all_equal(op->getUsers()) &&
           (llvm::isa<MaterializeOp>(op) || (has<trait::Pointwise>(op) && !is_stored));
  }

  mlir::Value piece(mlir::Value value, Expr trip, int depth = 0, bool is_stored = false) {
    if (const mlir::Value known = pieces_of_.lookup(value)) return known;
    Builder& b = trip.builder();
    mlir::Operation* op = value.getDefiningOp();
    mlir::Value made;
    if (auto constant = value.getDefiningOp<ConstantOp>()) {
      made = b.constant(dtype_of(value), piece_shape(value), constant.scalar());
    } else if (ops_.contains(op) || (depth <= max_repeated_ops && is_repeated(op, is_stored))) {
      Values operands = op->getOperands();
      for (unsigned i = 0; i < cut_operands(op); ++i)
        operands[i] = piece(operands[i], trip, depth + 1,
                            is_stored || has<trait::Contracts>(op) || llvm::isa<WindowOp>(op));
      made = b.clone(*op)->getResult(0);
      made.getDefiningOp()->setOperands(operands);
      made.setType(b.type(dtype_of(value), piece_shape(value)));
    } else {
      made = reshape(dynamic_slice(reshape(b(value), stack_shape(value, trips_)), trip, 0, 1),
                     piece_shape(value));
    }
    return pieces_of_[value] = made;
  }

  llvm::SetVector<mlir::Operation*> ops_;
  int64_t pieces_ = 0, trips_ = 0;
  int64_t unread_ = 0;                      // uses of its large results that are still to come
  Values results_;                          // that ops after it need
  llvm::DenseSet<mlir::Operation*> views_;  // movement between those two, which is repeated after the loop
  llvm::DenseMap<mlir::Value, mlir::Value> pieces_of_;
};

}  // namespace

void tile_batches(Module& module) {
  for (Function entry : module.entries()) {
    // Kernels skip the padding by positions in whole values.
    if (entry->hasAttr(has_padding_marker)) continue;
    Chain chain;
    for (mlir::Operation& op : entry.front()) {
      if (chain.visit(&op)) continue;
      chain.tile(&op);
      chain = {};
      chain.visit(&op);
    }
  }
  remove_dead_code(module);
}

}  // namespace weft::passes
