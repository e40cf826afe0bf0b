#include "lower/libraries/epilogue_work.h"

#include "weft/ir/traversal.h"

namespace weft::passes {
namespace {

using namespace ir;

// An epilogue that is longer than this is not looked for.
constexpr size_t most_ops = 64;

/// Whether a value is read, at once or through movement, by an op that needs it in memory.
bool is_stored(mlir::Value value) {
  llvm::SetVector<mlir::Operation*> users(llvm::from_range, value.getUsers());
  for (size_t next = 0; next < std::min(users.size(), most_ops); ++next) {
    mlir::Operation* user = users[next];
    // An optimiser's update waits for every check, and so would hold the product back.
    if (llvm::isa<WindowOp>(user) ||
        (!is_inlinable(user) && !llvm::isa<ReduceOp, AssignOp, GeluTanhOp>(user)))
      return true;
    if (has<trait::Movement>(user)) users.insert_range(user->getUsers());
  }
  return false;
}

}  // namespace

bool has_epilogue_work(mlir::Operation* product, mlir::Value result) {
  // Each value that an epilogue could compute, and whether that takes more than casts.
  llvm::MapVector<mlir::Value, bool> reached;
  reached[result] = false;
  const auto is_at_hand = [&](mlir::Value operand) {
    bool is_there = true;
    size_t count = 0;
    dependency_order(operand, [&](mlir::Value value) {
      mlir::Operation* op = value.getDefiningOp();
      if (op == nullptr || op->getBlock() != product->getBlock() || op->isBeforeInBlock(product) ||
          llvm::isa<ReadOp>(op))
        return false;
      is_there &= (is_inlinable(op) || llvm::isa<GeluTanhOp>(op)) && ++count < most_ops;
      return is_there && !reached.contains(value);
    });
    return is_there;
  };
  for (size_t next = 0; next < std::min(reached.size(), most_ops); ++next) {
    const auto [value, has_work] = *(reached.begin() + next);
    if (has_work && is_stored(value)) return true;
    for (mlir::Operation* user : value.getUsers())
      if ((has<trait::Pointwise>(user) || llvm::isa<ReshapeOp, GeluTanhOp>(user)) &&
          user->getBlock() == product->getBlock() &&
          llvm::all_of(user->getOperands(),
                       [&](mlir::Value operand) { return reached.contains(operand) || is_at_hand(operand); }))
        reached.insert({user->getResult(0), has_work || !llvm::isa<CastOp, ReshapeOp>(user)});
  }
  return false;
}

}  // namespace weft::passes
