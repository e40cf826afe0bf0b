#pragma once

#include <llvm/ADT/DenseSet.h>

#include "weft/passes/passes.h"

namespace weft::passes {

/// The matmul or attention whose result the op rounds to f16 or bf16, with at most a constant factor between.
mlir::Operation* rounded_product(mlir::Operation* op);

/// The first decision of fusion: which values are computed once, in one place. These are the *roots*. Every
/// other inlinable op is computed again, element by element, inside each root that uses it.
class Roots {
 public:
  /// Without `inline_ops`, every op but a constant is a root.
  Roots(ir::Function function, bool inline_ops, const ir::Target& target);

  bool is_for_gpu() const { return is_for_gpu_; }
  /// The host may have to run a prepare program, and cannot follow the forms of kernel that a GPU alone has.
  bool is_only_for_gpu() const { return is_for_gpu_ && !is_prepare_; }
  /// Adds roots until no op reads more than `most` values from memory.
  void limit_reads(ir::Function function, size_t most);

  /// Whether the op is a root: something that a kernel computes.
  bool contains(mlir::Operation* op) const { return roots_.contains(op); }
  bool is_inlined(mlir::Value value) const {
    return ir::is_inlinable(value.getDefiningOp()) && !contains(value.getDefiningOp());
  }
  /// Whether the op is a reshape that stays outside kernels, as another name for its operand's memory.
  bool is_view(mlir::Operation* op) const { return views_.contains(op); }

 private:
  void put_in_memory(mlir::Value value);

  bool is_for_gpu_, is_prepare_;
  llvm::DenseSet<mlir::Operation*> roots_, views_;
};

}  // namespace weft::passes
