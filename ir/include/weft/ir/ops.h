#pragma once

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include <optional>

#include "weft/ir/diagnostics.h"
#include "weft/ir/traits.h"
#include "weft/ir/types.h"

// Generated from ops.td.
#include <weft/ir/dialect.h.inc>
#include <weft/ir/enums.h.inc>
#define GET_OP_CLASSES
#include <weft/ir/ops.h.inc>

namespace weft::ir {

/// An entry of a module, or a prepare program.
using Function = mlir::func::FuncOp;

/// Whether ops of this class have a trait.
template <class Op, template <class> class Trait>
concept Has = Op::template hasTrait<Trait>();

template <template <class> class Trait>
bool has(mlir::Operation* op) {
  return op != nullptr && op->hasTrait<Trait>();
}

/// Whether one element of the op's result can be computed on its own, wherever it is needed.
inline bool is_inlinable(mlir::Operation* op) {
  return has<trait::Pointwise>(op) || has<trait::Movement>(op) || has<trait::Generator>(op);
}

/// The op's name without the dialect's.
inline std::string_view mnemonic(mlir::Operation* op) { return op->getName().stripDialect(); }

/// The number in every element of `value`, if it is such a constant.
std::optional<Scalar> splat_of(mlir::Value value);

/// The result of reducing no elements.
Scalar identity_of(Reduction kind, DType dtype);

/// The values that a body yields.
inline mlir::OperandRange yielded(mlir::Region& body) { return body.front().getTerminator()->getOperands(); }

/// The operands of an op, then the values from outside that its bodies use.
llvm::SmallVector<mlir::Value> dependencies(mlir::Operation* op);

/// Gives the users of an op's results these values instead, and erases it.
inline void replace(mlir::Operation* op, mlir::ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

namespace detail {
template <class... Ops, class Visitor>
bool visit_as(mlir::Operation* op, Visitor& visitor) {
  const mlir::TypeID id = op->getName().getTypeID();
  return ((id == mlir::TypeID::get<Ops>() && (visitor(Ops(op)), true)) || ...);
}
}  // namespace detail

/// Calls `visitor` with the op as its own class. Passes write one overload per op, and a missing one is a
/// compile error. Returns false for an op of another dialect.
template <class Visitor>
bool visit(mlir::Operation* op, Visitor visitor) {
  return detail::visit_as<
#define GET_OP_LIST
#include <weft/ir/ops.cpp.inc>
      >(op, visitor);
}

}  // namespace weft::ir
