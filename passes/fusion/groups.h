#pragma once

#include <vector>

#include "fusion/roots.h"

namespace weft::passes {

/// Roots that run as one kernel, or a single op that stays outside kernels.
struct Group {
  std::vector<mlir::Operation*> members;  ///< in the order of the block
  std::optional<ir::KernelKind> kind;     ///< of the kernel, if it is one
  /// The members' results that something outside reads.
  llvm::SmallVector<mlir::Value> results;
  /// Why the kernel that makes a value is not part of this one.
  llvm::SmallVector<std::pair<mlir::Value, const char*>> refusals;
};

/// The second decision of fusion: which roots of a block share a kernel. Groups come in an order that can
/// run. The bodies of the block's loops and branches must be fused already.
std::vector<Group> find_groups(mlir::Block& block, const Roots& roots, bool merge, size_t max_operands);

}  // namespace weft::passes
