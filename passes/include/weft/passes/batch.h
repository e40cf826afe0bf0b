#pragma once

// A call may be split along its batch, and a batch filled up, only if each row of the outputs is one and the
// same function of that row of the inputs.

#include <optional>
#include <string>

#include "weft/ir/module.h"

namespace weft::passes {

/// The attribute of an entry whose calls must not be split: the reason, for the user. It is empty
/// for one whose batch is meant to be bounded like any other axis.
inline constexpr llvm::StringLiteral unsplittable_marker = "weft.unsplittable";

/// An op at which a proof fails.
struct Obstacle {
  mlir::Operation* op;
  const char* reason;  ///< follows the op's name

  /// As "softmax combines the rows of the batch".
  std::string text() const;
};

/// Gives `unsplittable_marker` to the entries with a batch axis that cannot be proved, and to their
/// namesakes. The others lose the length of their batch. It reads the graph as it was written, before any
/// other pass.
void mark_unsplittable(ir::Module& module);

/// The proof for one model at every size of its batch, from two entries that it gave for two sizes above 1.
/// Each must be proved, and they must be alike, so that no result depends on the size itself.
std::optional<Obstacle> obstacle_at_any_size(const ir::Module& module, ir::Function smaller,
                                             ir::Function larger);

}  // namespace weft::passes
