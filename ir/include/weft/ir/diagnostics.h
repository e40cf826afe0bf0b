#pragma once

// Source locations, and the two kinds of error: a user's mistake and a bug in weft.

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/IR/Location.h>

#include <optional>
#include <string>
#include <string_view>

#include "weft/runtime/fail.h"

namespace weft::ir {

/// A location as "train.cpp:41", or "train.cpp:41 (encoder.0)" inside a module. Empty if it is unknown.
std::string describe(mlir::Location location);

/// The location of the ops that compute the gradient of the op at `forward`.
mlir::Location backward_location(mlir::Location forward);
bool is_backward(mlir::Location location);

/// `message` behind its location.
std::string located(mlir::Location location, std::string_view message);

template <class... Args>
[[noreturn]] void fail_at(mlir::Location location, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(located(location, fmt::format(format, std::forward<Args>(args)...)));
}

/// Throws an `Error` that blames weft itself.
[[noreturn]] void internal_error(std::string_view what);

/// Runs an MLIR action and returns its first error, or nothing if it succeeded.
std::optional<std::string> first_error(mlir::MLIRContext* context,
                                       llvm::function_ref<llvm::LogicalResult()> action);

}  // namespace weft::ir
