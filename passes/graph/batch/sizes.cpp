// An importer folds the size of the batch into numbers, so no one graph shows that `x / batch` depends on it.
// Two graphs do: they are walked back from their outputs in step.

#include "graph/batch/sizes.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>

#include "graph/batch/axis_rules.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether `large` has the elements of `small` at the same coordinates.
bool is_corner_of(const Tensor& small, const Tensor& large) {
  if (small.dtype() != large.dtype() || !llvm::all_of_zip(small.shape(), large.shape(), std::less_equal()))
    return false;
  const size_t width = size_of(small.dtype());
  for (int64_t i = 0; i < small.size(); ++i) {
    int64_t position = 0, rest = i, stride = 1;
    for (auto [own, other] : llvm::zip(llvm::reverse(small.shape()), llvm::reverse(large.shape()))) {
      position += rest % own * stride;
      rest /= own;
      stride *= other;
    }
    if (!std::equal(small.raw() + i * width, small.raw() + (i + 1) * width, large.raw() + position * width))
      return false;
  }
  return true;
}

/// Whether the ops combine as many elements for each result.
bool combine_alike(mlir::Operation* a, mlir::Operation* b) {
  if (has<trait::Movement>(a) || has<trait::Update>(a) || a->getNumRegions() > 0 ||
      llvm::isa<BarrierOp, StopGradientOp>(a))
    return true;
  for (auto [x, y, labels] : llvm::zip(a->getOperands(), b->getOperands(), axis_rule(a).operands))
    for (auto [own, other, label] : llvm::zip(shape_of(x), shape_of(y), labels))
      if (label == unlabelled && own != other) return false;
  return true;
}

bool are_alike(mlir::Operation* a, mlir::Operation* b, int64_t rows_of_a, int64_t rows_of_b) {
  if (a->getName() != b->getName() || a->getNumOperands() != b->getNumOperands()) return false;
  if (auto constant = llvm::dyn_cast<ConstantOp>(a)) {
    const DType dtype = dtype_of(constant);
    return constant.scalar().bits(dtype) == llvm::cast<ConstantOp>(b).scalar().bits(dtype);
  }
  // One that takes whole batches out of several starts at a multiple of their size.
  if (auto x = llvm::dyn_cast<SliceOp>(a), y = llvm::dyn_cast<SliceOp>(b);
      x && x.getAxis() == y.getAxis() && shape_of(x)[x.getAxis()] != shape_of(y)[y.getAxis()])
    return x.getStep() == y.getStep() && x.getStart() * rows_of_b == y.getStart() * rows_of_a;
  // A table that is folded at one size may be computed at the other. Then only the results can be compared.
  if (llvm::isa<ReshapeOp>(a)) {
    const mlir::Value x = a->getOperand(0), y = b->getOperand(0);
    if (shape_of(x).size() != shape_of(y).size() || !x.getDefiningOp<ReadOp>() != !y.getDefiningOp<ReadOp>())
      return false;
  }
  if (llvm::isa<IotaOp>(a))
    return shape_of(a->getResult(0)).size() <= 1 ||
           shape_of(a->getResult(0)).drop_front() == shape_of(b->getResult(0)).drop_front();
  return a->getAttrDictionary() == b->getAttrDictionary() && combine_alike(a, b);
}

}  // namespace

mlir::Operation* dependence_on_size(Sized smaller, Sized larger, Constants& constants) {
  struct Pair {
    mlir::Value a, b;
    mlir::Operation* user;  ///< of `b`, if it has one
  };
  std::vector<Pair> pending;
  const auto add = [&](mlir::ValueRange a, mlir::ValueRange b, mlir::Operation* user) {
    for (auto [x, y] : llvm::zip(a, b)) pending.push_back({x, y, user});
  };
  const auto follow = [&](mlir::Value a, mlir::Value b, mlir::Operation* user) {
    if (dtype_of(a) != dtype_of(b) || shape_of(a).size() != shape_of(b).size()) return false;
    auto x = llvm::dyn_cast<mlir::OpResult>(a), y = llvm::dyn_cast<mlir::OpResult>(b);
    if (!x || !y)
      return !x && !y &&
             llvm::cast<mlir::BlockArgument>(a).getArgNumber() ==
                 llvm::cast<mlir::BlockArgument>(b).getArgNumber();
    mlir::Operation *first = x.getOwner(), *second = y.getOwner();
    // A kernel is what its formula is.
    if (llvm::isa<CustomKernelOp>(first) && llvm::isa<CustomKernelOp>(second)) {
      add(first->getOperand(x.getResultNumber()), second->getOperand(y.getResultNumber()), user);
      return true;
    }
    if (x.getResultNumber() != y.getResultNumber() || !are_alike(first, second, smaller.rows, larger.rows))
      return false;
    add(first->getOperands(), second->getOperands(),
        llvm::isa<BroadcastOp, ReshapeOp>(second) ? user : second);
    for (auto [own, other] : llvm::zip(first->getRegions(), second->getRegions()))
      add(yielded(own), yielded(other), second);
    return true;
  };

  add(yielded(smaller.entry.getBody()), yielded(larger.entry.getBody()), nullptr);
  llvm::DenseSet<std::pair<mlir::Value, mlir::Value>> seen;
  while (!pending.empty()) {
    const auto [a, b, user] = pending.back();
    pending.pop_back();
    if (!seen.insert({a, b}).second) continue;
    // Indices into the batch are computed from its size, and one table may be folded where the other is not.
    if (!constants.has_evaluated(a) && !constants.has_evaluated(b) && follow(a, b, user)) continue;
    const std::optional<Tensor> small = constants.evaluate(a), large = constants.evaluate(b);
    if (small && large && is_corner_of(*small, *large)) continue;
    mlir::Operation* own = b.getDefiningOp();
    if (user != nullptr && (large || own == nullptr)) return user;
    return own != nullptr ? own : larger.entry;
  }
  return nullptr;
}

mlir::Operation* dependence_by_constant(Function first, Function second) {
  // An entry for one row lacks some of these.
  const auto source_of = [](mlir::Value value) {
    while (llvm::isa_and_nonnull<ReshapeOp, BroadcastOp, CastOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return value.getDefiningOp();
  };
  llvm::SmallSetVector<std::pair<mlir::Operation*, mlir::Operation*>, 16> pairs;
  pairs.insert({first.front().getTerminator(), second.front().getTerminator()});
  for (size_t next = 0; next < pairs.size(); ++next) {
    const auto [a, b] = pairs[next];
    for (auto [own, other] : llvm::zip(a->getRegions(), b->getRegions()))
      pairs.insert({own.front().getTerminator(), other.front().getTerminator()});
    for (auto [own, other] : llvm::zip(a->getOperands(), b->getOperands())) {
      mlir::Operation *x = source_of(own), *y = source_of(other);
      if (x == nullptr || y == nullptr || x->getName() != y->getName()) continue;
      auto constant = llvm::dyn_cast<ConstantOp>(x);
      if (!constant)
        pairs.insert({x, y});
      else if (const DType dtype = dtype_of(other);
               is_float(dtype) && constant.scalar().to(dtype).bits(dtype) !=
                                      llvm::cast<ConstantOp>(y).scalar().to(dtype).bits(dtype))
        return b->getNumResults() > 0 ? b : y;
    }
  }
  return nullptr;
}

}  // namespace weft::passes
