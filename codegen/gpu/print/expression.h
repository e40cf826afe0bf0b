#pragma once

// Pure ops as C expressions. Every integer is unsigned, so that it wraps, and is cast where its sign matters.

#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/Operation.h>

#include <optional>
#include <string>

#include "gpu/print/language.h"

namespace weft::codegen::gpu {

/// For a vector, that of one lane, whose number is written `lane_mark`.
struct Expression {
  static constexpr char lane_mark = '@';

  /// How firmly it holds together, as far as a reader is expected to know.
  enum Binding : uint8_t { primary, product, sum, comparison, loose };

  std::string text;
  Binding binding = primary;
  bool is_free = false;  ///< whether it may be repeated at no cost: a name or a literal

  /// In brackets, unless it binds at least so firmly.
  std::string tight(int needed = primary) const { return binding <= needed ? text : "(" + text + ")"; }
  Expression at_lane(const std::string& lane) const;
};

/// The C type of a scalar, or of a vector's or a buffer's elements.
std::string_view element_type_of(mlir::Type type);

/// The result of a pure op with the operands `x`, if it is one that an expression can give.
std::optional<Expression> expression_for(mlir::Operation* op, llvm::ArrayRef<Expression> x,
                                         const Language& language);

/// The initialiser of an array.
std::string table_of(mlir::DenseElementsAttr elements, const Language& language);

/// An integer as a signed one.
std::string signed_view(mlir::Value value, const Expression& expression);

/// An integer as what is added to a pointer.
Expression as_offset(mlir::Value value, const Expression& expression);

}  // namespace weft::codegen::gpu
