#pragma once

#include "weft/ir/builder.h"

namespace weft::ir {

/// How one target runs a user's kernel.
struct Implementation {
  int64_t tasks = 1;  ///< which on a GPU are blocks
  int64_t scratch_bytes = 0;
  // Only for a GPU.
  int64_t threads = 1;
  std::string source, helpers;

  /// It has the defaults of the fields that the attribute lacks.
  static Implementation of(mlir::DictionaryAttr attribute);
  mlir::DictionaryAttr attribute(Builder& b) const;
  /// Why it cannot be launched, or nothing.
  std::string fault() const;
};

/// Whether it may be a part of a C identifier.
bool is_kernel_name(llvm::StringRef name);

/// The attribute of a `weft.custom_kernel` that came from a file, and whose source may be a stranger's.
inline constexpr llvm::StringLiteral loaded_marker = "weft.loaded";

}  // namespace weft::ir
