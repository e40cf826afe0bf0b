// The gradient of a recurrent weight is a sum of one shallow matmul for each step, and each of those reads
// and writes the whole sum. With the steps' operands stacked, it is one deep matmul after the loop.

#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

bool is_view(mlir::Value value) {
  return llvm::isa_and_nonnull<ReshapeOp, TransposeOp>(value.getDefiningOp());
}

mlir::Value source_of(mlir::Value value) {
  while (is_view(value)) value = value.getDefiningOp()->getOperand(0);
  return value;
}

Shape with_steps(int64_t steps, Extents shape) {
  Shape all = shape.vec();
  all.insert(all.begin(), steps);
  return all;
}

/// Applies the views that lead to `view` to `x`, which is like their source. With `has_steps`, it has one
/// more axis in front.
Expr viewed_like(mlir::Value view, Expr x, bool has_steps) {
  if (!is_view(view)) return x;
  x = viewed_like(view.getDefiningOp()->getOperand(0), x, has_steps);
  auto op = view.getDefiningOp<TransposeOp>();
  if (!op) return reshape(x, has_steps ? with_steps(x.shape()[0], shape_of(view)) : shape_of(view).vec());
  Shape order(has_steps ? 1 : 0, 0);
  for (const int64_t axis : op.getPermutation()) order.push_back(axis + (has_steps ? 1 : 0));
  return transpose(x, order);
}

/// What each step adds to a carry that is no more than a sum, if that is a view of a matmul whose operands
/// are smaller than its result.
mlir::Value summed_product(ScanOp scan, unsigned carry) {
  const mlir::Value sum = scan.getBody().getArgument(carry);
  auto add = yielded(scan.getBody())[carry].getDefiningOp<AddOp>();
  if (!add || add.getLhs() != sum || !sum.hasOneUse() || !add->hasOneUse()) return {};
  for (mlir::Value view = add.getRhs(); is_view(view); view = view.getDefiningOp()->getOperand(0))
    if (!view.hasOneUse()) return {};
  auto product = source_of(add.getRhs()).getDefiningOp<MatmulOp>();
  const bool suits = product && product->getParentOp() == scan && product->hasOneUse() &&
                     shape_of(product).size() == 2 && !is_narrow_float(dtype_of(product)) &&
                     size_of(product.getLhs()) + size_of(product.getRhs()) <= size_of(product);
  return suits ? add.getRhs() : mlir::Value();
}

/// A scan that can be asked for a value of its body at all steps.
class History {
 public:
  explicit History(ScanOp scan) : scan_(scan) {}

  ScanOp scan() const { return scan_; }

  /// How many elements keeping `value` would add to the scan's outputs.
  int64_t cost_of(mlir::Value value) {
    return find(source_of(value)) ? 0 : scan_.getLength() * size_of(value);
  }

  /// Makes sure that `value` is a sequence or an output, which may replace the scan.
  void keep(mlir::Value value) {
    if (find(source_of(value))) return;
    Builder b(scan_);
    llvm::SmallVector<mlir::Type> types(scan_.getResultTypes());
    value = source_of(value);
    types.push_back(b.type(dtype_of(value), with_steps(scan_.getLength(), shape_of(value))));
    auto longer = b.add<ScanOp>(types, scan_.getInputs(), scan_->getAttrDictionary().getValue());
    longer.getBody().takeBody(scan_.getBody());
    mlir::Operation* yield = longer.getBody().front().getTerminator();
    yield->insertOperands(yield->getNumOperands(), value);
    scan_->replaceAllUsesWith(longer.getResults().drop_back());
    std::exchange(scan_, longer).erase();
  }

  /// A value that has been kept, with the steps as its first axis.
  Expr all(mlir::Value value, Builder& b) { return viewed_like(value, b(find(source_of(value))), true); }

 private:
  mlir::Value find(mlir::Value value) {
    const size_t carries = scan_.getCarries();
    for (auto [argument, input] :
         llvm::drop_begin(llvm::zip(scan_.getBody().getArguments(), scan_.getInputs()), carries))
      if (argument == value) return input;
    for (auto [output, result] :
         llvm::drop_begin(llvm::zip(yielded(scan_.getBody()), scan_.getResults()), carries))
      if (output == value) return result;
    return {};
  }

  ScanOp scan_;
};

/// How many elements of history a scan may gain: twice what its sequences and outputs have. A loop that
/// exists to save memory, over micro-batches or around a checkpoint, still does.
int64_t room_for_history(ScanOp scan) {
  if (!scan.getBody().getOps<BarrierOp>().empty()) return 0;
  int64_t room = 0;
  for (const mlir::Value sequence : scan.getInputs().drop_front(scan.getCarries())) room += size_of(sequence);
  for (const mlir::Value output : scan.getResults().drop_front(scan.getCarries())) room += size_of(output);
  return 2 * room;
}

void sum_after(ScanOp original) {
  const int64_t steps = original.getLength(), carries = original.getCarries();
  int64_t room = room_for_history(original);
  History history(original);
  for (unsigned carry = 0; steps > 1 && carry < carries; ++carry) {
    const mlir::Value term = summed_product(history.scan(), carry);
    if (!term) continue;
    auto product = source_of(term).getDefiningOp<MatmulOp>();
    const int64_t cost = history.cost_of(product.getLhs()) + history.cost_of(product.getRhs());
    if (cost > room) continue;
    room -= cost;
    history.keep(product.getLhs());
    history.keep(product.getRhs());

    ScanOp scan = history.scan();
    Builder b(product);
    b.setInsertionPointAfter(scan);
    const int64_t rows = shape_of(product)[0], columns = shape_of(product)[1],
                  depth = steps * shape_of(product.getLhs())[1];
    const Expr lhs = reshape(move_axis(history.all(product.getLhs(), b), 0, 1), {rows, depth});
    const Expr total = matmul(lhs, reshape(history.all(product.getRhs(), b), {depth, columns}));
    const Expr added = viewed_like(term, total, false);
    scan.getResult(carry).replaceAllUsesWith(b(scan.getOperand(carry)) + added);
    scan.getBody().front().getTerminator()->setOperand(carry, scan.getBody().getArgument(carry));
  }
}

}  // namespace

void sum_after_scans(Module& module) { module.op().walk(sum_after); }

}  // namespace weft::passes
