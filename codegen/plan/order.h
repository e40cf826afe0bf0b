#pragma once

#include <vector>

#include "weft/ir/ops.h"

namespace weft::codegen {

/// The value that owns the memory which `value` names: reshapes and barriers outside kernels only rename.
mlir::Value storage_of(mlir::Value value);

/// Of a branch's result: the storage that one side yields for it as it is, if a kernel or a branch beside
/// this one computed that. Else null.
mlir::Value passed_on(mlir::OpResult result);

/// Whether the op, or one in its bodies, is a check.
bool has_checks(mlir::Operation* op);

/// A value that must be in a given place when its block ends: an output, a variable or a loop's state.
struct Sink {
  mlir::Value value;
  mlir::Value previous;  ///< what is there when the block starts, if it is read
  bool is_variable = false;
};

/// An order of a block's ops in which as many sinks as possible can be written straight to their place:
/// whatever reads the previous value goes first, and for a variable so does every check and every loop.
class BlockOrder {
 public:
  BlockOrder(mlir::Block& block, llvm::ArrayRef<Sink> sinks);

  const std::vector<mlir::Operation*>& ops() const { return ops_; }

  /// The result of a kernel or a branch that may be written to the place of sink `number`, or null. For a
  /// chain of updates, and of branches that pass a value on, it is the first link. Whether a kernel can cope
  /// with reading the previous value is still to be asked.
  mlir::OpResult direct_writer(size_t number) const;

  /// Whether `op` is the last to need a value that an earlier op of this block computed, so it may reuse the
  /// memory.
  bool dies_at(mlir::Value storage, mlir::Operation* op) const;

 private:
  mlir::OpResult first_link(mlir::Value storage) const;
  void sort(mlir::Block& block);
  bool runs_last(mlir::Operation* op, llvm::ArrayRef<mlir::Operation*> others) const;

  mlir::Block* block_;
  llvm::ArrayRef<Sink> sinks_;
  llvm::DenseSet<mlir::Value> sunk_;
  llvm::DenseSet<mlir::Operation*> sure_branches_;  // those in which a run cannot stop
  std::vector<mlir::OpResult> writers_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Operation*>> readers_;
  std::vector<mlir::Operation*> checks_, ops_;
  llvm::DenseMap<mlir::Operation*, int> times_;
};

}  // namespace weft::codegen
