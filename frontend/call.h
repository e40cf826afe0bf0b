#pragma once

#include "trace.h"

namespace weft::detail {

/// One call of a primitive op: its scope, its graph, and the checks and conversions of its operands.
class Call : public Scope {
 public:
  Call(std::string_view name, Location where);
  Call(std::string_view name, const Operand& argument) : Call(name, argument.location()) {}

  Trace& trace() const { return *trace_; }
  ir::Builder& builder() const { return trace_->builder(); }

  template <class... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    fail(fmt::format(format, std::forward<Args>(args)...));
  }

  /// The operand with its padding, in its own type or in another.
  Bounded bounded(const Operand& operand) const;
  Bounded bounded(const Operand& operand, DType dtype) const;
  /// The operands of an elementwise op, in these types and broadcast to one shape, with one padding.
  std::vector<Bounded> elementwise(llvm::ArrayRef<std::pair<const Operand*, DType>> operands) const;

  /// It fails for an operand with padding, as the two that follow do.
  ir::Expr operator()(const Operand& operand) const;
  /// The operand in another type. A C++ integer must fit it.
  ir::Expr as(const Operand& operand, DType dtype) const;
  /// An integer or a bool as an f32, and a float as it is.
  ir::Expr as_float(const Operand& operand) const;

  /// The type that the operands are promoted to.
  DType common_type(llvm::ArrayRef<const Operand*> operands) const;
  /// The shape that the operands are broadcast to.
  Shape common_shape(llvm::ArrayRef<const Operand*> operands) const;
  /// The shape that two broadcast to, if they do.
  static std::optional<Shape> broadcast_shapes(ir::Extents a, ir::Extents b);
  /// Fails if the shape is negative or past the limits.
  void expect_valid(ir::Extents shape) const;

  /// The result of the call. It is always a new node, so that its gradient is its own.
  Value result(ir::Expr value) const { return result(Bounded{value}); }
  Value result(Bounded x) const;

 private:
  Trace* trace_;
  mlir::Operation* last_before_;
};

}  // namespace weft::detail
