#pragma once

// What passes and back ends need to know of an op.

#include <mlir/IR/OpDefinition.h>

namespace weft::ir::trait {

/// Each element of the result depends on the elements at the same position of the operands.
template <class Op>
struct Pointwise : mlir::OpTrait::TraitBase<Op, Pointwise> {};

/// Each element of the result is an element of an operand. index_map.h says which.
template <class Op>
struct Movement : mlir::OpTrait::TraitBase<Op, Movement> {};

/// Each element of the result follows from its position and from scalar operands.
template <class Op>
struct Generator : mlir::OpTrait::TraitBase<Op, Generator> {};

/// An element costs more to compute again than to load.
template <class Op>
struct Costly : mlir::OpTrait::TraitBase<Op, Costly> {};

/// The last bits depend on the back end, so it is never folded at compile time.
template <class Op>
struct Approximate : mlir::OpTrait::TraitBase<Op, Approximate> {};

/// Defined by a decomposition into other ops.
template <class Op>
struct Composite : mlir::OpTrait::TraitBase<Op, Composite> {};

/// The result is the first operand with some elements replaced, so it can take over that operand's memory.
template <class Op>
struct Update : mlir::OpTrait::TraitBase<Op, Update> {};

/// Involves the other processes of a job. It is a step of its own, never part of a kernel.
template <class Op>
struct Collective : mlir::OpTrait::TraitBase<Op, Collective> {};

/// Sums products of its two operands, which it reads a block at a time. Its kernel takes an epilogue.
template <class Op>
struct Contracts : mlir::OpTrait::TraitBase<Op, Contracts> {};

/// One of the three ops of convolution.h.
template <class Op>
struct Convolves : mlir::OpTrait::TraitBase<Op, Convolves> {};

/// One of the two composites of attention.h, which have kernels of their own.
template <class Op>
struct Attends : mlir::OpTrait::TraitBase<Op, Attends> {};

/// Each result is the operand at its position, in the same memory.
template <class Op>
struct Forwards : mlir::OpTrait::TraitBase<Op, Forwards> {};

/// Made only by passes. internal_ops.td has them all.
template <class Op>
struct Internal : mlir::OpTrait::TraitBase<Op, Internal> {};

}  // namespace weft::ir::trait
