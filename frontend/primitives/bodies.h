#pragma once

// From traced bodies to the regions of ops. The variables that a body assigns become results of its op, and
// in a loop also its state.

#include "call.h"

namespace weft::detail {

/// The variables that any of the bodies assigns, each with its value outside.
std::vector<VariableUse> assigned_by(llvm::ArrayRef<const Body*> bodies);

/// Finishes a body as `region`. It yields the final values of `assigned` at `position` among its results and,
/// if it is a loop's, takes their first values at the same position among its arguments.
void close_body(const Call& call, Body body, mlir::Region& region, llvm::ArrayRef<VariableUse> assigned,
                size_t position);

/// Gives `assigned` the op's results from `position` on, and returns the other results.
std::vector<Value> take_results(const Call& call, mlir::Operation* op, llvm::ArrayRef<VariableUse> assigned,
                                size_t position);

/// `values` with the outer values of `assigned` inserted at `position`.
ir::Values with_variables(mlir::ValueRange values, llvm::ArrayRef<VariableUse> assigned, size_t position);

/// Fails unless the two lists have the same types; the texts say what each is.
void expect_same_types(const Call& call, mlir::ValueRange expected, std::string_view expected_from,
                       mlir::ValueRange found, std::string_view found_from);

}  // namespace weft::detail
