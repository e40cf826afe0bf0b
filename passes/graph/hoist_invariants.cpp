#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/ADT/MapVector.h>

#include "graph/invariants.h"
#include "weft/ir/builder.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The transposes without which attention could load its bias in whole vectors. A table of relative positions
/// has the heads last.
llvm::DenseSet<mlir::Operation*> bias_transposes(Function entry, const Invariants& invariants) {
  llvm::DenseSet<mlir::Operation*> found;
  const auto is_loaded_for_scores = [&](mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    return op != nullptr && is_inlinable(op) && !is_decoding(op);
  };
  Values biases;
  for (AttentionOp attention : entry.getOps<AttentionOp>()) biases.push_back(attention.getBias());
  for (mlir::Operation* op : dependency_order(biases, is_loaded_for_scores))
    if (auto moved = llvm::dyn_cast<TransposeOp>(op);
        moved && invariants.is_compact(moved) &&
        moved.getPermutation().back() + 1 != std::ssize(moved.getPermutation()))
      found.insert(op);
  return found;
}

/// The last invariant values worth keeping on the way to the ops that must run on every call.
Values values_to_keep(Function entry, const Invariants& invariants, const Target& target) {
  Values frontier;
  for (mlir::Operation* op : ops_within(entry))
    if (op->getNumResults() != 1 || !invariants.contains(op->getResult(0)))
      llvm::append_range(frontier, op->getOperands());
  const auto transposes = bias_transposes(entry, invariants);
  llvm::SetVector<mlir::Value> kept;
  dependency_order(frontier, [&](mlir::Value value) {
    if (!invariants.contains(value)) return false;
    // A GPU widens for free, and would pay for the wider copy's bytes.
    const bool is_narrow = target.is_gpu() && narrow_type_of(value);
    if (is_narrow || !(invariants.is_worth_keeping(value) || transposes.contains(value.getDefiningOp())))
      return true;
    kept.insert(value);
    return false;
  });
  // In an order that does not depend on their uses, so that other entries' programs are the same.
  Values sorted(kept.begin(), kept.end());
  llvm::sort(sorted, [](mlir::Value a, mlir::Value b) {
    return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
  });
  return sorted;
}

/// Values that share work are prepared together, and others apart, so that a change reruns little. Weights
/// are not joined by a table of constants that they share.
std::vector<Values> group_by_shared_work(const Values& kept, const Invariants& invariants) {
  const auto is_work = [](mlir::Value value) { return value.getDefiningOp()->getNumOperands() > 0; };
  llvm::EquivalenceClasses<mlir::Operation*> classes;
  for (mlir::Operation* op : dependency_order(kept, is_work)) {
    classes.insert(op);
    for (mlir::Value operand : llvm::make_filter_range(op->getOperands(), is_work))
      if (invariants.has_source(operand) == invariants.has_source(op->getResult(0)))
        classes.unionSets(op, operand.getDefiningOp());
  }
  llvm::MapVector<mlir::Operation*, Values> groups;
  for (mlir::Value value : kept) groups[classes.getLeaderValue(value.getDefiningOp())].push_back(value);
  const auto all = llvm::make_second_range(groups);
  return {all.begin(), all.end()};
}

class Hoister {
 public:
  explicit Hoister(Module& module) : module_(module) {}

  void hoist(const Values& values) {
    for (auto [value, variable] : llvm::zip_equal(values, prepare(values))) {
      Builder builder(value.getDefiningOp());
      replacements_.emplace_back(value, builder.read(variable));
    }
  }

  void finish() {
    for (auto [value, read] : replacements_) value.replaceAllUsesWith(read);
  }

 private:
  /// The variables that hold `values`. Entries that need the same ones share them.
  const std::vector<VariableOp>& prepare(const Values& values) {
    Builder builder(values.front().getLoc(), module_.context());
    auto block = std::make_unique<mlir::Block>();
    builder.setInsertionPointToEnd(block.get());
    mlir::IRMapping mapping;
    std::string stem;
    for (mlir::Operation* op : dependency_order(values, [](mlir::Value) { return true; })) {
      builder.clone(*op, mapping);
      if (auto read = llvm::dyn_cast<ReadOp>(op); read && stem.empty()) stem = read.getVariable().str() + ".";
    }
    const Values copies =
        llvm::map_to_vector(values, [&](mlir::Value value) { return mapping.lookup(value); });
    std::vector<VariableOp>& variables = programs_[structure_of(*block, copies)];
    if (!variables.empty()) return variables;
    for (mlir::Value value : copies) {
      variables.push_back(module_.declare(stem + "prepared", value.getType(), {"prepared"}));
      builder.assign(variables.back(), value);
    }
    Function program = module_.add_function("prepare", builder.getLoc());
    program->setAttr(prepare_marker, builder.getUnitAttr());
    program.front().getOperations().splice(program.front().begin(), block->getOperations());
    return variables;
  }

  Module& module_;
  llvm::StringMap<std::vector<VariableOp>> programs_;
  std::vector<std::pair<mlir::Value, mlir::Value>> replacements_;
};

}  // namespace

void hoist_invariants(Module& module, const Target& target) {
  Hoister hoister(module);
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    for (const Values& group : group_by_shared_work(values_to_keep(entry, invariants, target), invariants))
      hoister.hoist(group);
  }
  hoister.finish();
  remove_dead_code(module);
}

}  // namespace weft::passes
