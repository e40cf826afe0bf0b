#include "primitives/bodies.h"

namespace weft::detail {

std::vector<VariableUse> assigned_by(llvm::ArrayRef<const Body*> bodies) {
  VariableUses assigned;
  for (const Body* body : bodies)
    for (const auto& entry : body->variables)
      if (entry.second.is_assigned()) assigned.insert(entry);
  const auto uses = llvm::make_second_range(assigned);
  return {uses.begin(), uses.end()};
}

void close_body(const Call& call, Body body, mlir::Region& region, llvm::ArrayRef<VariableUse> assigned,
                size_t position) {
  region.takeBody(*body.region);
  mlir::Block& block = region.front();
  for (auto [offset, use] : llvm::enumerate(assigned)) {
    const auto* own = body.variables.find(use.variable.identity());
    body.results.insert(body.results.begin() + position + offset,
                        own != body.variables.end() ? own->second.current : use.outer);
  }
  ir::Builder builder = call.builder();
  builder.setInsertionPointToEnd(&block);
  builder.add<ir::YieldOp>({}, body.results);

  if (!body.is_loop) return;
  for (auto& [identity, use] : body.variables)
    use.initial.replaceAllUsesWith(
        use.is_assigned() ? block.insertArgument(position++, use.outer.getType(), use.outer.getLoc())
                          : use.outer);
  block.eraseArguments(block.getNumArguments() - body.variables.size(), body.variables.size());
}

std::vector<Value> take_results(const Call& call, mlir::Operation* op, llvm::ArrayRef<VariableUse> assigned,
                                size_t position) {
  std::vector<Value> results;
  for (auto [number, result] : llvm::enumerate(op->getResults())) {
    if (number >= position && number - position < assigned.size())
      call.trace().assign(assigned[number - position].variable, result);
    else
      results.push_back(call.trace().wrap(result));
  }
  return results;
}

ir::Values with_variables(mlir::ValueRange values, llvm::ArrayRef<VariableUse> assigned, size_t position) {
  ir::Values all(values);
  for (const VariableUse& use : assigned) all.insert(all.begin() + position++, use.outer);
  return all;
}

void expect_same_types(const Call& call, mlir::ValueRange expected, std::string_view expected_from,
                       mlir::ValueRange found, std::string_view found_from) {
  if (llvm::equal(expected.getTypes(), found.getTypes())) return;
  const auto texts = [](mlir::ValueRange values) {
    return llvm::map_to_vector(values, [](mlir::Value value) { return to_string(ir::type_of(value)); });
  };
  call.reject("{} ({}), but {} ({})", expected_from, fmt::join(texts(expected), ", "), found_from,
              fmt::join(texts(found), ", "));
}

}  // namespace weft::detail
