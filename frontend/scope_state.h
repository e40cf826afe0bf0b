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
/// Calls that scope's `OnRead`.
void tell_module_of(const Scope& read, const Variable& variable);

/// While it lives, new ops come from a node of a model's file and not from a line of C++. The importer says
/// which in its errors, so those of a `Scope` leave out the place and the name.
class ImportedNode {
 public:
  ImportedNode(std::string_view file, std::string_view name);
  ImportedNode(const ImportedNode&) = delete;
  ImportedNode& operator=(const ImportedNode&) = delete;
  ~ImportedNode();

  /// The innermost of this thread, or null.
  static const ImportedNode* current();

  const std::string_view file, name;

 private:
  const ImportedNode* outer_;
};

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
