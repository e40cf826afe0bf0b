#pragma once

#include "weft/ir/builder.h"

namespace weft::ir {

/// The attribute of a data-parallel entry: a hash of its graph, which is not 0.
inline constexpr llvm::StringLiteral data_parallel_marker = "weft.data_parallel";

/// The attribute of a division of a rank's total by its count of terms, which may differ between ranks.
inline constexpr llvm::StringLiteral batch_mean_marker = "weft.batch_mean";

/// Whether the op is a collective that the other ranks take part in.
inline bool sends(mlir::Operation* op) { return has<trait::Collective>(op) && !llvm::isa<MembershipOp>(op); }

/// Whether the op, or one in its bodies, sends. Such ops keep their order, which is all that matches them
/// across ranks.
inline bool involves_others(mlir::Operation* op) {
  return op
      ->walk([](mlir::Operation* inner) {
        return sends(inner) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

inline AllReduceOp all_reduce(Builder& builder, Reduction kind, mlir::ValueRange inputs) {
  return builder.add<AllReduceOp>(inputs.getTypes(), inputs, builder.choice("kind", kind));
}
inline Expr all_reduce(Reduction kind, Expr x) {
  const mlir::Value input = x;
  return x.builder()(all_reduce(x.builder(), kind, input).getResult(0));
}

/// This process's rank and the number of ranks, each an i64 scalar.
inline std::pair<Expr, Expr> membership(Builder& builder) {
  const Expr both = builder.value<MembershipOp>(i64, Shape{2}, {});
  const Expr rank = reshape(slice(both, 0, 0, 1), {});
  return {rank, reshape(slice(both, 0, 1, 1), {})};
}

}  // namespace weft::ir
