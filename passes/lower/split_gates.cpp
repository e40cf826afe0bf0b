// A gated layer, such as SwiGLU, often has one matmul for both halves, which it then combines element by
// element. As two products of one row, they share a kernel in which a team has both halves of each result.

#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether elementwise ops soon combine the two.
bool are_combined(mlir::Operation* a, mlir::Operation* b) {
  constexpr size_t most_ops = 24;
  const auto following = [&](mlir::Operation* first) {
    llvm::SetVector<mlir::Operation*> ops;
    ops.insert(first);
    for (size_t next = 0; next < std::min(ops.size(), most_ops); ++next)
      ops.insert_range(llvm::make_filter_range(ops[next]->getUsers(), has<trait::Pointwise>));
    return ops;
  };
  const llvm::SetVector<mlir::Operation*> after_a = following(a);
  return llvm::any_of(following(b), [&](mlir::Operation* op) { return after_a.contains(op); });
}

void split(MatmulOp op) {
  const int64_t columns = shape_of(op).back(), half = columns / 2;
  if (size_of(op) != columns) return;
  llvm::SmallVector<mlir::Operation*> between;
  mlir::Value whole = op;
  while (whole.hasOneUse()) {
    mlir::Operation* user = *whole.user_begin();
    if (user->getBlock() != op->getBlock() || (!has<trait::Pointwise>(user) && !llvm::isa<ReshapeOp>(user)))
      return;
    whole = between.emplace_back(user)->getResult(0);
    if (shape_of(whole).empty() || shape_of(whole).back() != columns) return;
  }
  const auto is_half = [&](mlir::Operation* user) {
    auto part = llvm::dyn_cast<SliceOp>(user);
    return part && 2 * shape_of(part).back() == columns && part.getStep() == 1 && part.getStart() % half == 0;
  };
  const auto parts = llvm::to_vector(whole.getUsers());
  if (parts.size() != 2 || !llvm::all_of(parts, is_half) || !are_combined(parts[0], parts[1])) return;

  for (mlir::Operation* part : parts) {
    Builder b(whole.getDefiningOp());
    const auto cut = [&](mlir::Value x) {
      return slice(b(x), std::ssize(shape_of(x)) - 1, llvm::cast<SliceOp>(part).getStart(), half);
    };
    b.setLoc(op.getLoc());
    mlir::IRMapping mapping;
    mapping.map(op.getResult(), matmul(b(op.getLhs()), cut(op.getRhs()), dtype_of(op)));
    for (mlir::Operation* each : between) {
      for (const mlir::Value operand : each->getOperands())
        if (!mapping.contains(operand)) mapping.map(operand, cut(operand));
      mlir::Value copy = b.clone(*each, mapping)->getResult(0);
      copy.setType(b.type(dtype_of(copy), with_extent(shape_of(copy), std::ssize(shape_of(copy)) - 1, half)));
    }
    part->getResult(0).replaceAllUsesWith(mapping.lookup(whole));
  }
}

}  // namespace

void split_gates(Module& module) {
  std::vector<MatmulOp> products;
  module.op().walk([&](MatmulOp op) { products.push_back(op); });
  llvm::for_each(products, split);
  remove_dead_code(module);
}

}  // namespace weft::passes
