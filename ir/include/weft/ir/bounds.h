#pragma once

// Bounded axes in a graph. Types are static, at the bounds, and lengths are integers like any other, so every
// op has its usual meaning. An entry takes and gives lengths as weft/runtime/lengths.h describes.

#include "weft/ir/builder.h"
#include "weft/ir/module.h"

namespace weft::ir {

/// The attribute of an entry with its bounds. Each is [name, least, most, source], where the source is
/// "given", "data" or a formula.
inline constexpr llvm::StringLiteral bounds_marker = "weft.bounds";
/// The attribute of an entry in which some value has padding.
inline constexpr llvm::StringLiteral has_padding_marker = "weft.has_padding";
/// The attribute of an entry whose numbers depend on the length of its batch, as those of a mean do.
inline constexpr llvm::StringLiteral batch_length_marker = "weft.uses_batch_length";

/// The attribute of a `select(is_real, x, 0)` whose zeros only a gradient needs. Without one it may give `x`
/// instead. With the value "starts", the elements that it would replace are not needed at all: they are where
/// padding starts. With "stops", it only keeps what lies in the padding out of a gradient.
inline constexpr llvm::StringLiteral padding_marker = "weft.padding";
inline bool is_padding_mark(mlir::Operation* op) { return op != nullptr && op->hasAttr(padding_marker); }
/// The attribute of a `cond` that skips the steps of a scan which lie in the padding.
inline constexpr llvm::StringLiteral padded_step_marker = "weft.padded_step";

std::vector<Bound> bounds_of(Function entry);
/// Those of the derived bounds.
std::vector<std::string> formulas_of(Function entry);
void set_bounds(Function entry, llvm::ArrayRef<Bound> bounds, llvm::ArrayRef<std::string> formulas);
/// Throws unless the attribute is well formed, and the entry has the ports that it needs.
void verify_bounds(Function entry);

/// The arguments with the lengths of the given bounds.
llvm::ArrayRef<mlir::BlockArgument> length_inputs(Function entry);
/// Adds a given bound, and returns its length.
mlir::Value add_length_input(Function entry, const Bound& bound, mlir::Location location);
/// Adds a derived bound if there is a formula, and else one with an output for `length`.
void add_output_bound(Function entry, Bound bound, const std::optional<std::string>& formula,
                      mlir::Value length);
/// Takes a given bound out, and has the graph use the largest size for its length. No formula may need it.
void fix_at_bound(Function entry, size_t position);
/// The length of one of the entry's bounds, of any kind.
Expr length_of(Builder& builder, Function entry, std::string_view axis);

}  // namespace weft::ir
