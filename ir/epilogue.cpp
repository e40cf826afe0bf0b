#include "weft/ir/epilogue.h"

#include "weft/ir/decompose.h"

namespace weft::ir {
namespace {

/// A value, or the last of the reshapes that are its only use.
mlir::Value last_reshape(mlir::Value value) {
  while (value.hasOneUse() && llvm::isa<ReshapeOp>(*value.user_begin()) &&
         value.user_begin()->getBlock() == value.getParentBlock())
    value = value.user_begin()->getResult(0);
  return value;
}

/// The only op that uses a value or its reshapes, if it is in the same block.
mlir::Operation* only_user(mlir::Value value) {
  value = last_reshape(value);
  return value.hasOneUse() && value.user_begin()->getBlock() == value.getParentBlock() ? *value.user_begin()
                                                                                       : nullptr;
}

/// The result of the ops that spell a tanh GELU of `x`, if nothing else uses `x` or what lies between.
mlir::Value gelu_of(mlir::Value x) {
  mlir::Block pattern;
  Builder b(x.getLoc(), x.getContext());
  b.setInsertionPointToEnd(&pattern);
  const mlir::Value last = spelled_gelu(b(pattern.addArgument(x.getType(), x.getLoc())));

  mlir::IRMapping found;
  found.map(pattern.getArgument(0), x);
  const auto is_same = [&](mlir::Value model, mlir::Value value) {
    if (found.contains(model)) return found.lookup(model) == value;
    const std::optional<Scalar> wanted = splat_of(model), number = splat_of(value);
    return wanted && number && wanted->bits(f64) == number->bits(f64);
  };
  llvm::SmallPtrSet<mlir::Operation*, 16> members;
  llvm::SmallVector<mlir::Value> inner{x};
  for (mlir::Operation& model : pattern) {
    if (llvm::isa<ConstantOp>(model)) continue;
    const auto is_found = [&](mlir::Value operand) { return found.contains(operand); };
    const auto users = found.lookup(*llvm::find_if(model.getOperands(), is_found)).getUsers();
    const auto twin = llvm::find_if(users, [&](mlir::Operation* user) {
      return user->getName() == model.getName() && user->getBlock() == x.getParentBlock() &&
             user->getResultTypes() == model.getResultTypes() &&
             std::equal(model.operand_begin(), model.operand_end(), user->operand_begin(), is_same);
    });
    if (twin == users.end()) return {};
    members.insert(*twin);
    found.map(model.getResult(0), (*twin)->getResult(0));
    if (model.getResult(0) != last) inner.push_back((*twin)->getResult(0));
  }
  for (mlir::Value value : inner)
    if (!llvm::all_of(value.getUsers(), [&](mlir::Operation* user) { return members.contains(user); }))
      return {};
  return found.lookup(last);
}

/// The row that a value repeats, if it has that length.
mlir::Value repeated_row(mlir::Value value, int64_t length) {
  auto repeated = value.getDefiningOp<BroadcastOp>();
  if (!repeated) return {};
  mlir::Value row = repeated.getInput();
  if (size_of(row) != length || shape_of(row).empty() || shape_of(row).back() != length ||
      shape_of(value).back() != length)
    return {};
  while (auto reshaped = row.getDefiningOp<ReshapeOp>()) row = reshaped.getInput();
  return row;
}

}  // namespace

Expr spelled_gelu(Expr x) {
  const Expr composite = apply<GeluTanhOp>(x);
  mlir::Operation* holder = stored(composite).getDefiningOp();
  decompose(composite.getDefiningOp());
  const Expr result = x.builder()(holder->getOperand(0));
  holder->erase();
  return result;
}

bool suits_blas_lt(MatmulOp op) {
  // Its kernels may spread batches, and tiles of 32, over axes of a grid that have at most this many blocks.
  constexpr int64_t most_blocks = 65535;
  const auto [batches, rows, columns] = split_at(shape_of(op), std::ssize(shape_of(op)) - 2);
  return dtype_of(op) == f32 && batches <= most_blocks &&
         std::max({rows, columns, shape_of(op.getLhs()).back()}) <= 32 * most_blocks;
}

Epilogue Epilogue::of(MatmulOp op, DType factors, bool allows_tf32) {
  Epilogue found{op.getResult()};
  if (auto rounded = llvm::dyn_cast_or_null<CastOp>(only_user(found.result));
      rounded && is_narrow_float(factors) && dtype_of(rounded) == factors) {
    found.is_narrow = true;
    found.result = rounded;
  }
  if (auto sum = llvm::dyn_cast_or_null<AddOp>(only_user(found.result))) {
    for (mlir::Value term : sum.getOperands())
      if (!found.bias) found.bias = repeated_row(term, shape_of(op).back());
    if (found.bias) found.result = sum;
  }
  if (const mlir::Value result =
          found.is_narrow || allows_tf32 ? gelu_of(last_reshape(found.result)) : nullptr) {
    found.has_gelu = true;
    found.result = result;
  }
  return found;
}

}  // namespace weft::ir
