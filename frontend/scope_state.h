#pragma once

#include <optional>
#include <string>
#include <utility>

#include "weft/scope.h"

namespace weft::detail {

/// The outermost open `Scope` of a thread.
struct OpenScope {
  std::string_view name;
  Location where;
};
std::optional<OpenScope>& open_scope();

/// The path of the innermost `ModuleScope`.
std::string_view module_path();

/// While it lives no scope is open, so that a user's callback keeps its own lines.
class UserCode {
 public:
  UserCode() : outer_(std::exchange(open_scope(), std::nullopt)) {}
  UserCode(const UserCode&) = delete;
  UserCode& operator=(const UserCode&) = delete;
  ~UserCode() { open_scope() = outer_; }

 private:
  std::optional<OpenScope> outer_;
};

}  // namespace weft::detail
