#pragma once

// Pure ops as C expressions. Every integer is unsigned, so that it wraps, and is cast where its sign matters.

#include <mlir/IR/Operation.h>

#include <optional>
#include <string>

#include "gpu/source/language.h"

namespace weft::codegen::gpu {

/// For a vector, that of one lane, whose number is written `lane_mark`.
struct Expression {
  static constexpr char lane_mark = '@';

  std::string text;
  bool is_tight = true;  ///< whether it needs no brackets beside an operator
  bool is_free = false;  ///< whether it may be repeated at no cost: a name or a literal

  std::string tight() const { return is_tight ? text : "(" + text + ")"; }
  Expression at_lane(const std::string& lane) const;
};

/// The C type of a scalar, or of a vector's or a buffer's elements.
std::string_view element_type_of(mlir::Type type);

/// The result of a pure op, if it is one that an expression can give.
std::optional<Expression> expression_for(mlir::Operation* op, llvm::ArrayRef<Expression> operands,
                                         const Language& language);

/// An integer as a signed one.
std::string signed_view(mlir::Value value, const Expression& expression);

}  // namespace weft::codegen::gpu
