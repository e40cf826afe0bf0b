#pragma once

#include <llvm/ADT/DenseMap.h>

#include "weft/ir/builder.h"

namespace weft::passes {

/// An order of a value's axes in memory: those in `[begin, end)` come last.
struct Layout {
  int64_t begin, end;

  bool operator==(const Layout&) const = default;
  /// For each axis in memory, the axis that it is to the user.
  Shape order(int64_t rank) const;
};

inline constexpr Layout channels_last{1, 2};

/// Carries layouts forward through a graph. An op on a value that has one is done in that layout too, and its
/// users get the transpose of the result; so the transposes cancel until an op is reached that cannot follow.
class Layouts {
 public:
  bool has(mlir::Value value, Layout layout) const;
  /// `x` with its axes in the order of `layout`.
  ir::Expr arranged(ir::Expr x, Layout layout) const;
  /// The reverse: `x`, which is in `layout`, with its axes in the user's order.
  ir::Expr seen(ir::Expr x, Layout layout);

  /// Replaces the only result of `op` by `result`, which is in `layout`.
  void replace(mlir::Operation* op, ir::Expr result, Layout layout);
  /// Does the op in the layout of an operand, if one has any and the op allows it.
  void carry_through(mlir::Operation* op);

 private:
  struct Arranged {
    mlir::Value value;
    Layout layout;
  };
  llvm::DenseMap<mlir::Value, Arranged> values_;
};

}  // namespace weft::passes
