#include "graph/batch/full_batch.h"

#include "weft/ir/bounds.h"
#include "weft/ir/size_analysis.h"
#include "weft/ir/traversal.h"
#include "weft/runtime/lengths.h"

namespace weft::passes {
namespace {

using namespace ir;

mlir::Value unrepeated(mlir::Value value) {
  while (llvm::isa_and_nonnull<ReshapeOp, BroadcastOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool is_true(mlir::Value value) {
  return dtype_of(value) == boolean && splat_of(unrepeated(value)).value_or(false).as<bool>();
}

/// Whether it compares positions with a length that they are all below.
bool always_holds(CompareOp op, SizeAnalysis& sizes) {
  const mlir::Value positions = unrepeated(op.getLhs()), length = unrepeated(op.getRhs());
  return op.getComparison() == Comparison::lt && positions.getDefiningOp<IotaOp>() && size_of(length) == 1 &&
         is_at_most(size_of(positions), sizes.size_at(length));
}

void run_every_step(ScanOp scan) {
  mlir::Block& body = scan.getBody().front();
  auto step = llvm::dyn_cast<CondOp>(body.front());
  if (!step || !step->hasAttr(padded_step_marker) || !is_true(scan.getInputs().back())) return;
  body.getTerminator()->erase();
  body.getOperations().splice(body.end(), step.getIfTrue().front().getOperations());
  step.erase();
  body.eraseArgument(body.getNumArguments() - 1);
  scan.getInputsMutable().erase(scan.getInputs().size() - 1);
}

}  // namespace

bool fill_batch(const Module& module, Function entry) {
  const std::vector<Bound> bounds = bounds_of(entry);
  const size_t position = std::ranges::find(bounds, batch_axis, &Bound::axis) - bounds.begin();
  if (position == bounds.size()) return true;
  std::vector<std::string> names(length_inputs(entry).size());
  names[position] = "?";
  if (llvm::any_of(formulas_of(entry), [&](const std::string& formula) {
        return artifact::spell_formula(formula, names).find('?') != std::string::npos;
      }))
    return false;
  fix_at_bound(entry, position);

  SizeAnalysis sizes(module);
  sizes.declare_lengths(entry);
  std::vector<mlir::Operation*> folded;
  std::vector<ScanOp> scans;
  for (mlir::Operation* op : ops_within(entry)) {
    Builder b(op);
    mlir::Value simpler;
    if (auto compare = llvm::dyn_cast<CompareOp>(op); compare && always_holds(compare, sizes))
      simpler = b(compare).like(true);
    if (llvm::isa<AndOp>(op) && (is_true(op->getOperand(0)) || is_true(op->getOperand(1))))
      simpler = op->getOperand(is_true(op->getOperand(0)) ? 1 : 0);
    // It stays a node of its own, since a gradient may be taken for it.
    if (auto select = llvm::dyn_cast<SelectOp>(op); select && is_true(select.getCondition()))
      simpler = b.value<ReshapeOp>(dtype_of(select), shape_of(select), select.getIfTrue());
    if (auto scan = llvm::dyn_cast<ScanOp>(op)) scans.push_back(scan);
    if (!simpler) continue;
    op->replaceAllUsesWith(mlir::ValueRange(simpler));
    folded.push_back(op);
  }
  for (mlir::Operation* op : folded) op->erase();
  llvm::for_each(scans, run_every_step);
  return true;
}

}  // namespace weft::passes
