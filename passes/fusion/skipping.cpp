#include "fusion/skipping.h"

#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "weft/ir/bounds.h"
#include "weft/ir/index_map.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

namespace {

// Less work is not worth the test.
constexpr int64_t least_elements = 256;

/// The limits that cut only between blocks of `inner` elements and repeat within `count` of those, as limits
/// of the blocks.
Limits in_blocks(const Limits& limits, int64_t inner, int64_t count) {
  const auto fits = [&](int64_t stride, int64_t extent) {
    return extent == 1 || (stride % inner == 0 && count % (stride / inner * extent) == 0);
  };
  Limits result;
  for (const Limit& limit : limits)
    if (fits(limit.stride, limit.extent) && fits(limit.example_stride, limit.examples()))
      result.push_back({limit.lengths, limit.stride / inner, limit.extent,
                        limit.examples() > 1 ? limit.example_stride / inner : 1});
  return result;
}

/// Those along the rows of a stack of matrices.
Limits of_rows(const Limits& limits, mlir::Value matrices) {
  return in_blocks(limits, shape_of(matrices).back(), shape_of(matrices).end()[-2]);
}

/// Moves the arithmetic that makes a length as early as it can be. A convolution may then know the length of
/// its own result.
void hoist(mlir::Value length) {
  const auto is_movable = [&](mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    return op != nullptr && op->getBlock() == length.getParentBlock() && is_inlinable(op) &&
           size_of(value) <= size_of(length);
  };
  for (mlir::Operation* op : dependency_order(length, is_movable)) {
    mlir::Operation* last = nullptr;
    for (const mlir::Value operand : op->getOperands())
      if (mlir::Operation* maker = operand.getDefiningOp(); maker != nullptr &&
                                                            maker->getBlock() == op->getBlock() &&
                                                            (last == nullptr || last->isBeforeInBlock(maker)))
        last = maker;
    last != nullptr ? op->moveAfter(last) : op->moveBefore(&op->getBlock()->front());
  }
}

}  // namespace

Skipping::Skipping(const Module& module, Function function, const Target& target) : padding_(function) {
  SizeAnalysis sizes(module);
  sizes.declare_lengths(function);
  std::vector<mlir::Operation*> marks;
  for (mlir::Operation* op : ops_within(function)) {
    if (auto product = llvm::dyn_cast<MatmulOp>(op))
      depths_[op] =
          common(in_blocks(padding_.zero_past(product.getLhs()), 1, shape_of(product.getLhs()).back()),
                 of_rows(padding_.zero_past(product.getRhs()), product.getRhs()));
    if (auto attention = llvm::dyn_cast<AttentionOp>(op))
      depths_[op] = of_rows(padding_.unneeded(attention.getKey()), attention.getKey());
    auto select = llvm::dyn_cast<SelectOp>(op);
    if (!select) continue;
    const Limits limits = padding_.false_past(select.getCondition());
    if (is_padding_mark(op)) marks.push_back(op);
    // A GPU's products read their factors as they lie.
    if (!limits.empty() && splat_of(select.getIfFalse()) && !target.is_gpu())
      op->setAttr(mask_marker, mlir::UnitAttr::get(op->getContext()));
    for (const Limit& limit : limits) {
      if (holders_.contains(limit.lengths)) continue;
      hoist(limit.lengths);
      Builder b(op);
      b.setInsertionPointAfterValue(limit.lengths);
      const BarrierOp holder = holders_[limit.lengths] =
          b.add<BarrierOp>(limit.lengths.getType(), limit.lengths);
      if (const auto formula = limit.examples() == 1 ? sizes.size_at(limit.lengths).formula() : std::nullopt)
        formulas_[holder->getResult(0)] = *formula;
    }
  }
  for (mlir::Operation* mark : marks) mark->replaceAllUsesWith(mlir::ValueRange(mark->getOperand(1)));
  // The analysis knows values by their addresses, and fusion makes new ones only inside kernels.
  const std::vector<mlir::Operation*> ops = ops_within(function);
  for (mlir::Operation* op : llvm::reverse(ops))
    if (!llvm::isa<BarrierOp>(op) && op->getNumRegions() == 0 && mlir::isOpTriviallyDead(op)) op->erase();
}

KernelLimits Skipping::limits_for(const Group& group,
                                  llvm::function_ref<bool(mlir::Operation*)> is_done) const {
  const auto found = llvm::find_if_not(group.members, is_inlinable);
  mlir::Operation* dominant = found != group.members.end() ? *found : nullptr;
  if (llvm::any_of(group.members, llvm::IsaPred<CheckOp>) || group.results.empty() ||
      (dominant != nullptr && !llvm::isa<ReduceOp, MatmulOp, BlockMatmulOp, AttentionOp>(dominant)))
    return {};
  const mlir::Value model = dominant != nullptr ? dominant->getResult(0) : group.results[0];
  if (size_of(llvm::isa_and_nonnull<ReduceOp>(dominant) ? dominant->getOperand(0) : model) < least_elements)
    return {};
  const int64_t rows =
      size_of(model) /
      (llvm::isa_and_nonnull<MatmulOp, BlockMatmulOp, AttentionOp>(dominant) ? shape_of(model).back() : 1);

  std::optional<Limits> unneeded;
  for (const mlir::Value result : group.results) {
    Limits own =
        holders_.contains(result) || size_of(result) % rows != 0 ? Limits() : padding_.unneeded(result);
    if (llvm::isa_and_nonnull<ReduceOp>(dominant) && size_of(result) != rows)
      own = size_of(result) == size_of(dominant->getOperand(0))
                ? carried(own, dominant->getOpOperand(0), dominant->getOpResult(0))
                : Limits();
    else if (!own.empty())
      own = in_blocks(own, size_of(result) / rows, rows);
    unneeded = unneeded ? common(*unneeded, own) : own;
  }
  KernelLimits limits{unneeded.value_or(Limits()),
                      llvm::isa_and_nonnull<MatmulOp>(dominant) ? depths_.lookup(dominant) : Limits()};
  mlir::Operation* member = group.members.front();
  for (Limits* list : {&limits.unneeded, &limits.zero_depth}) {
    for (Limit& limit : *list) limit.lengths = holders_.lookup(limit.lengths)->getResult(0);
    llvm::erase_if(*list, [&](const Limit& limit) {
      mlir::Operation* holder = limit.lengths.getDefiningOp();
      mlir::Operation* user = holder->getBlock()->findAncestorOpInBlock(*member);
      if (user != member) return user == nullptr || !holder->isBeforeInBlock(user);
      // The holder itself is taken out in the end.
      mlir::Operation* maker = holder->getOperand(0).getDefiningOp();
      return maker != nullptr && !is_done(maker);
    });
  }
  return limits;
}

void Skipping::attach(const KernelLimits& limits, const Group& group, KernelOp kernel) const {
  set_limits(kernel, limits);
  Limits keys;
  for (mlir::Operation* member : llvm::make_filter_range(group.members, llvm::IsaPred<AttentionOp>))
    keys = depths_.lookup(member);
  for (Limit& limit : keys) limit.lengths = holders_.lookup(limit.lengths)->getResult(0);
  mlir::Builder b(kernel);
  llvm::SmallVector<mlir::Attribute> live;
  double whole = 1;
  for (const Limit& limit : llvm::concat<const Limit>(limits.unneeded, limits.zero_depth, keys)) {
    if (!formulas_.contains(limit.lengths)) continue;
    live.push_back(b.getStringAttr(formulas_.at(limit.lengths)));
    whole *= static_cast<double>(limit.extent);
  }
  live.insert(live.begin(), b.getF64FloatAttr(whole));
  if (live.size() > 1) kernel->setAttr(live_marker, b.getArrayAttr(live));
}

void Skipping::finish() {
  for (BarrierOp holder : llvm::make_second_range(holders_)) replace(holder, holder.getInputs());
}

}  // namespace weft::passes
