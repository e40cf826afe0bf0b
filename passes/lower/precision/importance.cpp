#include "graph/invariants.h"
#include "graph/padding.h"
#include "lower/precision/weight_roles.h"
#include "weft/passes/precision.h"

namespace weft::passes {

using namespace ir;

std::vector<std::string> measure_inputs(Module& module) {
  Function entry = module.entries().front();
  const Invariants invariants(entry);
  const PaddingAnalysis padding(entry);
  std::vector<std::string> names;
  std::vector<Port> ports;
  Values sums;
  for (MatmulOp op : llvm::to_vector(entry.getOps<MatmulOp>())) {
    if (invariants.contains(op) || !invariants.contains(op.getRhs()) || !is_float(dtype_of(op)) ||
        is_empty(op.getLhs()))
      continue;
    const auto variables = variables_of(op.getRhs());
    if (variables.empty()) continue;
    Builder b(entry.front().getTerminator());
    const Expr x = cast(b(op.getLhs()), f32), is_needed = padding.is_needed(b(op.getLhs()));
    const int64_t depth = x.shape().back();
    const Expr squares = reshape(is_needed ? keep(is_needed, x * x) : x * x, {size_of(x) / depth, depth});
    // A language model's first token is thousands of times as large as the others, and would be all that
    // counts.
    const Expr totals = spread(Reduction::sum, squares, 1);
    const Expr shares = select(equal(totals, totals.like(0)), totals, squares / totals);
    sums.push_back(reshape(reduce(Reduction::sum, shares, 0), depth));
    ports.push_back({fmt::format("weft.importance.{}", names.size())});
    names.push_back(variables.front().str());
  }
  add_outputs(entry, ports, sums);
  return names;
}

}  // namespace weft::passes
