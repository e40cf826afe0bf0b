#include "emit/kernel_view.h"

#include "weft/ir/column_sum.h"

namespace weft::codegen {

using namespace ir;

KernelView::KernelView(KernelOp kernel) : op(kernel), limits(limits_of(kernel)) {
  llvm::append_range(outputs, yielded(op.getBody()));
  for (mlir::Operation& member : op.getBody().front().without_terminator()) {
    if (auto check = llvm::dyn_cast<CheckOp>(member)) {
      checks.push_back(check);
      outputs.push_back(check.getCondition());
    } else if (auto prologue = llvm::dyn_cast<KernelOp>(member)) {
      prologues.push_back(prologue);
    } else if (member.hasAttr(column_sum_marker)) {
      column_sums.push_back(&member);
    } else if (!is_inlinable(&member)) {
      dominant.push_back(&member);
    }
  }
  domain = dominant.empty() ? Domain(size_of(outputs.front())) : Domain::of(dominant.front());
}

std::vector<std::vector<ReduceOp>> KernelView::passes() const {
  std::vector<std::vector<ReduceOp>> passes;
  llvm::DenseMap<mlir::Value, size_t> passes_before;
  for (mlir::Operation& member : op->getRegion(0).front()) {
    size_t depth = 0;
    for (mlir::Value operand : member.getOperands()) depth = std::max(depth, passes_before.lookup(operand));
    if (auto reduce = llvm::dyn_cast<ReduceOp>(member); reduce && !is_column_sum(reduce)) {
      passes.resize(std::max(passes.size(), ++depth));
      passes[depth - 1].push_back(reduce);
    }
    for (mlir::Value result : member.getResults()) passes_before[result] = depth;
  }
  for (mlir::Value output : outputs)
    if (!is_per_row(output)) passes.resize(std::max(passes.size(), passes_before.lookup(output) + 1));
  return passes;
}

unsigned KernelView::base_of(unsigned result) const {
  return llvm::cast<mlir::BlockArgument>(outputs[result].getDefiningOp()->getOperand(0)).getArgNumber();
}

bool KernelView::may_overwrite(unsigned input, unsigned result) const {
  const mlir::Value old = op->getRegion(0).getArgument(input), next = outputs[result];
  if (KernelOp(op).getKind() == KernelKind::custom) return false;
  // C assumes that a float and an integer do not share memory.
  if (size_of(old) != size_of(next) || size_of(dtype_of(old)) != size_of(dtype_of(next)) ||
      is_float(dtype_of(old)) != is_float(dtype_of(next)))
    return false;

  // Other blocks may not have run their prologues yet.
  if (is_column_sum(next) || llvm::any_of(old.getUsers(), llvm::IsaPred<KernelOp>)) return false;
  AccessWalker in_step, elsewhere;
  const auto walk = [](AccessWalker& walker, const Domain& within, mlir::Value value) {
    walker.walk({value, within.position(size_of(value))});
  };
  for (mlir::Value output : outputs) walk(in_step, domain, output);
  for (mlir::Operation* member : llvm::concat<mlir::Operation* const>(dominant, column_sums))
    for (mlir::Value operand : member->getOperands())
      llvm::isa<ReduceOp>(member) ? walk(in_step, domain, operand)
                                  : walk(elsewhere, Domain(size_of(operand)), operand);

  const Index position = domain.position(size_of(old));
  return llvm::none_of(elsewhere.leaves(), [&](const Access& read) { return read.value == old; }) &&
         llvm::all_of(in_step.leaves(),
                      [&](const Access& read) { return read.value != old || read.position == position; });
}

void KernelView::emit_outputs(KernelBuilder& builder, Elements& elements, const Index& row,
                              const Index& column, int lanes,
                              llvm::function_ref<bool(mlir::Value)> wanted) const {
  const size_t results = op->getNumResults();
  Numbers values(outputs.size());
  for (auto [i, output] : llvm::enumerate(outputs)) {
    if (wanted && !wanted(output)) continue;
    const Index position = at(output, row, column).position;
    values[i] = i < results ? elements.bits(output, position) : elements.get(output, position);
  }
  for (auto [i, value] : llvm::enumerate(values)) {
    if (!value) continue;
    if (i < results)
      builder.store(as_stored(builder.result(i)), at(outputs[i], row, column).position, lanes, value);
    else
      when(any(~value), [&] { builder.report(CheckOp(checks[i - results]).getNumber()); });
  }
}

Domain domain_of_update(mlir::Operation* op) {
  auto scatter = llvm::dyn_cast<ScatterOp>(op);
  return scatter ? Domain(shape_of(scatter.getUpdates()), scatter.getAxis())
                 : Domain(size_of(op->getOperand(2)));
}

}  // namespace weft::codegen
