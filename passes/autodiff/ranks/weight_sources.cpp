#include "autodiff/ranks/weight_sources.h"

#include "graph/flows.h"
#include "weft/ir/collectives.h"

namespace weft::passes {

using namespace ir;

Values local_sources(mlir::Value value) {
  Values sources;
  for (const Flow& flow : flows_into(value)) sources.push_back(flow.source);
  mlir::Operation* op = value.getDefiningOp();
  if (!sources.empty() || op == nullptr || sends(op)) return sources;
  auto slice = llvm::dyn_cast<SliceOp>(op);
  const bool is_rank_count =
      slice && slice.getInput().getDefiningOp<MembershipOp>() && slice.getStart() == 1 && size_of(value) == 1;
  return is_rank_count ? Values() : Values(op->getOperands());
}

WeightSources::WeightSources(const Module& module, Function entry) {
  llvm::StringMap<AssignOp> others;
  for (AssignOp assign : entry.getOps<AssignOp>()) {
    if (module.variable(assign.getVariable()).getFrozen()) {
      others[assign.getVariable()] = assign;
    } else {
      assigns.push_back(assign);
      values.insert(assign.getValue());
    }
  }
  for (size_t next = 0; next < values.size(); ++next) {
    const mlir::Value value = values[next];
    for (const mlir::Value source : local_sources(value)) {
      values.insert(source);
      users_[source].push_back(value);
    }
    auto read = value.getDefiningOp<ReadOp>();
    if (const auto other = read ? others.find(read.getVariable()) : others.end(); other != others.end()) {
      assigns.push_back(other->second);
      values.insert(other->second.getValue());
      others.erase(other);
    }
  }
}

llvm::DenseSet<mlir::Value> WeightSources::reached_from(mlir::ValueRange origins,
                                                        llvm::function_ref<bool(mlir::Value)> ends) const {
  llvm::DenseSet<mlir::Value> reached;
  Values pending(origins);
  while (!pending.empty()) {
    const mlir::Value value = pending.pop_back_val();
    if (reached.insert(value).second && !(ends && ends(value))) pending.append(users_.lookup(value));
  }
  return reached;
}

}  // namespace weft::passes
