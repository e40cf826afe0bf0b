#include "graph/padding.h"

#include <mlir/IR/Dominance.h>

#include "graph/batch/axis_rules.h"
#include "graph/batch/place.h"
#include "weft/ir/attention.h"
#include "weft/ir/bounds.h"
#include "weft/ir/index_map.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {

using namespace ir;

namespace {

void add(Limits& limits, const Limits& more) {
  for (const Limit& limit : more)
    if (!llvm::is_contained(limits, limit)) limits.push_back(limit);
}

/// Between one operand and one result of an op, in either direction.
class Passage {
 public:
  Passage(mlir::OpOperand& operand, mlir::OpResult result)
      : shapes_{shape_of(operand.get()), shape_of(result)} {
    mlir::Operation* op = result.getOwner();
    keeps_order_ = has<trait::Pointwise>(op) || llvm::isa<ReshapeOp>(op) ||
                   (has<trait::Forwards>(op) && operand.getOperandNumber() == result.getResultNumber());
    if (keeps_order_) return;
    rule_ = axis_rule(op);
    labels_[0] = rule_.operands[operand.getOperandNumber()];
    labels_[1] = rule_.results[result.getResultNumber()];
    if (llvm::isa<WinogradOp>(op) && operand.getOperandNumber() == 0) labels_[0][0] = labels_[1][0] = 0;
  }

  /// The stride on the other side of a digit of the positions on this one, where 0 is the operand's.
  std::optional<int64_t> stride(int side, int64_t own, int64_t extent) const {
    if (keeps_order_ || extent == 1) return own;
    const std::optional<Place> place = Place::at(own, shapes_[side], extent);
    if (!place || !rule_.keeps(labels_[side][place->axis], place->inner * extent)) return std::nullopt;
    const std::optional<int64_t> axis = axis_with(labels_[1 - side], labels_[side][place->axis]);
    if (!axis || shapes_[1 - side][*axis] % (place->inner * extent) != 0) return std::nullopt;
    return Place{*axis, place->inner}.stride(shapes_[1 - side]);
  }

  Limits limits(int side, const Limits& own) const {
    Limits others;
    for (const Limit& limit : own)
      if (const auto position = stride(side, limit.stride, limit.extent),
          example = stride(side, limit.example_stride, limit.examples());
          position && example)
        others.push_back({limit.lengths, *position, limit.extent, *example});
    return others;
  }

 private:
  std::array<Extents, 2> shapes_;
  std::array<Labels, 2> labels_;
  AxisRule rule_;
  bool keeps_order_;
};

bool only_repeats(mlir::Operation* op) {
  return llvm::isa_and_nonnull<ReshapeOp, BroadcastOp, TransposeOp>(op);
}

/// The value whose elements this one repeats, and the stride at which they follow one another.
std::optional<std::pair<mlir::Value, int64_t>> origin_of(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (!only_repeats(op)) return std::pair(value, 1);
  const auto inner = origin_of(op->getOperand(0));
  const std::optional<int64_t> stride =
      inner ? Passage(op->getOpOperand(0), op->getOpResult(0)).stride(0, inner->second, size_of(inner->first))
            : std::nullopt;
  return inner && stride ? std::optional(std::pair(inner->first, *stride)) : std::nullopt;
}

}  // namespace

Limits carried(const Limits& limits, mlir::OpOperand& from, mlir::OpResult to) {
  return limits.empty() ? limits : Passage(from, to).limits(0, limits);
}

Limits common(Limits a, const Limits& b) {
  llvm::erase_if(a, [&](const Limit& limit) { return !llvm::is_contained(b, limit); });
  return a;
}

PaddingAnalysis::PaddingAnalysis(Function function) {
  const std::vector<mlir::Operation*> ops = ops_within(function);
  for (mlir::Operation* op : ops) {
    if (op->getNumRegions() > 0) continue;
    find_condition(op);
    for (const mlir::OpResult result : op->getOpResults())
      if (const Limits limits = spread_to(result); !limits.empty()) unneeded_[result] = limits;
  }
  const auto spare = [&](mlir::Value value) {
    std::optional<Limits> spared;
    for (mlir::OpOperand& use : value.getUses())
      spared = spared ? common(*spared, spared_by(use)) : spared_by(use);
    if (spared && !spared->empty()) add(unneeded_[value], *spared);
  };
  for (mlir::Operation* op : llvm::reverse(ops)) llvm::for_each(op->getResults(), spare);
  llvm::for_each(function.getArguments(), spare);
}

void PaddingAnalysis::find_condition(mlir::Operation* op) {
  if (op->getNumResults() != 1 || dtype_of(op->getResult(0)) != boolean) return;
  Limits limits;
  if (only_repeats(op) || llvm::isa<AndOp>(op))
    for (mlir::OpOperand& operand : op->getOpOperands())
      add(limits, carried(false_past(operand.get()), operand, op->getOpResult(0)));
  if (auto compare = llvm::dyn_cast<CompareOp>(op); compare && compare.getComparison() == Comparison::lt) {
    const auto positions = origin_of(compare.getLhs()), lengths = origin_of(compare.getRhs());
    if (positions && lengths && positions->first.getDefiningOp<IotaOp>() && size_of(positions->first) > 1 &&
        !splat_of(lengths->first) && !is_empty(compare))
      limits.push_back({lengths->first, positions->second, size_of(positions->first), lengths->second});
  }
  if (!limits.empty()) false_past_[op->getResult(0)] = limits;
}

Limits PaddingAnalysis::spread_to(mlir::OpResult result) const {
  mlir::Operation* op = result.getOwner();
  const auto from = [&](mlir::OpOperand& operand) {
    return carried(unneeded(operand.get()), operand, result);
  };
  Limits limits;
  if (auto select = llvm::dyn_cast<SelectOp>(op)) {
    add(limits, unneeded(select.getIfTrue()));
    add(limits, unneeded(select.getIfFalse()));
    // Any condition that differs along an axis may be the mask of that axis.
    llvm::erase_if(limits, [&](const Limit& limit) {
      const std::optional<Place> place = Place::at(limit.stride, shape_of(result), limit.extent);
      return !is_padding_mark(op) && (!place || varies_along(select.getCondition(), place->axis));
    });
    add(limits, is_padding_mark(op) ? false_past(select.getCondition()) : unneeded(select.getCondition()));
  } else if (llvm::isa<ConcatOp>(op)) {
    std::optional<Limits> shared;
    for (mlir::OpOperand& part : op->getOpOperands())
      if (!splat_of(part.get())) shared = shared ? common(*shared, from(part)) : from(part);
    limits = shared.value_or(Limits());
  } else if (!has<trait::Update>(op) && !llvm::isa<AttentionGradientOp>(op)) {
    for (mlir::OpOperand& operand :
         op->getOpOperands().take_front(llvm::isa<AttentionOp>(op) ? 1 : op->getNumOperands()))
      add(limits, from(operand));
  }
  return limits;
}

Limits PaddingAnalysis::spared_by(mlir::OpOperand& use) const {
  mlir::Operation* op = use.getOwner();
  if (op->getNumRegions() > 0) return {};
  // A tile of attention reads as many keys as any of its queries sees, and with grouped heads some are
  // padding.
  if (has<trait::Attends>(op) && use.get() == Attention::of(op).limits) return {};
  std::optional<Limits> spared;
  for (const mlir::OpResult result : op->getOpResults()) {
    if (result.use_empty()) continue;
    const Limits own = unneeded(result), limits = own.empty() ? own : Passage(use, result).limits(1, own);
    spared = spared ? common(*spared, limits) : limits;
  }
  Limits limits = spared.value_or(Limits());
  if (llvm::isa<SelectOp>(op) && use.getOperandNumber() == 1) add(limits, false_past(op->getOperand(0)));
  return limits;
}

Limits PaddingAnalysis::zero_past(mlir::Value value) const {
  mlir::Operation* op = value.getDefiningOp();
  if (only_repeats(op) || llvm::isa_and_nonnull<CastOp, MaterializeOp>(op))
    return carried(zero_past(op->getOperand(0)), op->getOpOperand(0), op->getOpResult(0));
  auto mask = llvm::dyn_cast_or_null<SelectOp>(op);
  if (!mask || is_padding_mark(op) || splat_of(mask.getIfFalse()).value_or(1).as<double>() != 0) return {};
  Limits limits = false_past(mask.getCondition());
  add(limits, zero_past(mask.getIfTrue()));
  return limits;
}

Expr PaddingAnalysis::is_needed(Expr value) const {
  Builder& b = value.builder();
  const int64_t size = size_of(value);
  // A vector whose elements follow one another at this stride.
  const auto along = [&](Expr vector, int64_t stride) {
    const int64_t extent = size_of(vector);
    return reshape(broadcast(reshape(vector, {1, extent, 1}), {size / (extent * stride), extent, stride}),
                   value.shape());
  };
  Expr all;
  mlir::DominanceInfo dominance;
  for (const Limit& limit : unneeded(value)) {
    if (!dominance.properlyDominates(limit.lengths, &*b.getInsertionPoint())) continue;
    const Expr positions = along(b.iota(limit.extent, 0), limit.stride);
    const Expr holds =
        less(positions, along(b(limit.lengths), limit.examples() > 1 ? limit.example_stride : 1));
    all = all ? all & holds : holds;
  }
  return all;
}

void drop_gradient_marks(Module& module) {
  for (Function entry : module.entries()) {
    if (!entry->hasAttr(has_padding_marker) || llvm::any_of(ops_within(entry), llvm::IsaPred<GradOp>))
      continue;
    entry.walk([](SelectOp select) {
      if (select->getAttrOfType<mlir::StringAttr>(padding_marker) ==
          mlir::StringAttr::get(select.getContext(), "stops"))
        replace(select, select.getIfTrue());
    });
  }
}

}  // namespace weft::passes
