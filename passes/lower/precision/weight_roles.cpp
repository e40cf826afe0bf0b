#include "lower/precision/weight_roles.h"

#include "graph/invariants.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

namespace {

using Marked = llvm::DenseSet<mlir::Value>;

bool has_any(const Marked& marked, mlir::ValueRange values) {
  return llvm::any_of(values, [&](mlir::Value value) { return marked.contains(value); });
}

bool has_all(const llvm::StringSet<>& names, mlir::Value weight) {
  const auto variables = variables_of(weight);
  return !variables.empty() &&
         llvm::all_of(variables, [&](llvm::StringRef name) { return names.contains(name); });
}

}  // namespace

llvm::SmallVector<llvm::StringRef> variables_of(mlir::Value weight) {
  llvm::SmallVector<llvm::StringRef> names;
  for (mlir::Operation* op : dependency_order(weight, [](mlir::Value) { return true; }))
    if (auto read = llvm::dyn_cast<ReadOp>(op)) names.push_back(read.getVariable());
  return names;
}

WeightRoles::WeightRoles(const Module& module, llvm::ArrayRef<std::string> sensitive) {
  sensitive_.insert_range(sensitive);
  for (Function entry : module.entries()) add(entry);
}

void WeightRoles::add(Function entry) {
  const Invariants invariants(entry);
  const auto weight_of = [&](mlir::Operation* op) -> mlir::Value {
    if (!llvm::isa<MatmulOp, GatherOp>(op) || invariants.contains(op->getResult(0))) return nullptr;
    for (const mlir::Value operand : op->getOperands().take_front(llvm::isa<GatherOp>(op) ? 1 : 2))
      if (invariants.contains(operand)) return operand;
    return nullptr;
  };
  const std::vector<mlir::Operation*> ops = ops_within(entry);

  Marked after_weight;
  for (mlir::Operation* op : ops) {
    const mlir::Value weight = weight_of(op);
    const bool follows = has_any(after_weight, op->getOperands());
    if (weight && llvm::isa<GatherOp>(op)) gathered_.insert_range(variables_of(weight));
    if (weight && llvm::isa<MatmulOp>(op) && follows) after_weights_.insert_range(variables_of(weight));
    if (weight || follows) after_weight.insert_range(op->getResults());
  }

  Marked before_product, before_attention;
  for (mlir::Operation* op : llvm::reverse(ops)) {
    const mlir::Value weight = weight_of(op);
    const bool is_product = llvm::isa<MatmulOp>(op), leads_on = has_any(before_product, op->getResults());
    if (weight && is_product && leads_on) before_products_.insert_range(variables_of(weight));
    // What a body yields may meet any product.
    if (is_product || leads_on || has<trait::Attends>(op) || llvm::isa<YieldOp>(op) ||
        op->getNumRegions() > 0)
      before_product.insert_range(op->getOperands());

    const bool steers = has_any(before_attention, op->getResults());
    if (steers && llvm::isa<GatherOp>(op)) steering_.insert(op);
    if (has<trait::Attends>(op) || (steers && !is_product && !llvm::isa<GatherOp>(op)))
      before_attention.insert_range(op->getOperands());
  }
}

bool WeightRoles::is_head(mlir::Value weight) const {
  return has_all(after_weights_, weight) && !has_all(before_products_, weight);
}

bool WeightRoles::is_sensitive(mlir::Value weight) const {
  return llvm::any_of(variables_of(weight), [&](llvm::StringRef name) { return sensitive_.contains(name); });
}

bool WeightRoles::is_vocabulary(mlir::Value weight) const {
  return is_head(weight) || has_all(gathered_, weight);
}

}  // namespace weft::passes
