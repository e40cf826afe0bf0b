#include "weft/ir/traversal.h"

namespace weft::ir {

std::vector<mlir::Operation*> dependency_order(mlir::ValueRange values,
                                               llvm::function_ref<bool(mlir::Value)> follow) {
  struct Visit {
    mlir::Operation* op;
    bool expanded;
  };
  std::vector<Visit> stack;
  const auto push = [&](mlir::ValueRange next) {
    for (mlir::Value value : llvm::reverse(next))
      if (follow(value) && value.getDefiningOp() != nullptr) stack.push_back({value.getDefiningOp(), false});
  };
  llvm::DenseSet<mlir::Operation*> seen;
  std::vector<mlir::Operation*> order;
  for (push(values); !stack.empty();) {
    const Visit next = stack.back();
    stack.pop_back();
    if (next.expanded) {
      order.push_back(next.op);
    } else if (seen.insert(next.op).second) {
      stack.push_back({next.op, true});
      push(dependencies(next.op));
    }
  }
  return order;
}

std::vector<mlir::Operation*> ops_within(mlir::Operation* root) {
  std::vector<mlir::Operation*> ops;
  root->walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    if (op != root) ops.push_back(op);
  });
  return ops;
}

std::string structure_of(mlir::Block& block, mlir::ValueRange results) {
  std::string key;
  llvm::DenseMap<mlir::Value, size_t> numbers;
  // Names, attributes and types are unique in their context, so their addresses stand for them.
  const auto append = [&](auto word) { key.append(reinterpret_cast<const char*>(&word), sizeof(size_t)); };
  const auto define = [&](mlir::ValueRange values) {
    for (mlir::Value value : values) {
      numbers.try_emplace(value, numbers.size());
      append(value.getType().getAsOpaquePointer());
    }
  };
  const auto use = [&](mlir::ValueRange values) {
    append(values.size());
    for (mlir::Value value : values) append(numbers.at(value));
  };
  define(block.getArguments());
  for (mlir::Operation& op : block) {
    append(op.getName().getAsOpaquePointer());
    append(op.getAttrDictionary().getAsOpaquePointer());
    use(op.getOperands());
    for (mlir::Region& body : op.getRegions()) key += structure_of(body.front(), {});
    define(op.getResults());
  }
  use(results);
  return key;
}

}  // namespace weft::ir
