#pragma once

// For writing ops and layers whose errors point at their caller, as the built-in ones do.

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/value.h"

namespace weft {

/// While it lives, new ops carry its location and errors its name. The outermost scope wins.
///
///     Value swiglu(const Operand& x) {
///       const Scope scope("swiglu", x);
///       if (x.type().shape.back() % 2 != 0) scope.fail("the last axis must be even");
///       ...
class Scope {
 public:
  /// `name` must outlive the scope.
  Scope(std::string_view name, Location where);
  Scope(std::string_view name, const Operand& argument) : Scope(name, argument.location()) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  /// Throws an `Error` of the form "train.cpp:41: name: message".
  [[noreturn]] void fail(std::string_view message) const;
  /// The position of an axis of `type`, counted from the end if it is negative. Fails if there is none.
  int64_t axis(const TensorType& type, int64_t axis) const;
  /// The message of a `check` in this scope: "name: message".
  std::string label(std::string_view message) const;

 private:
  bool is_outermost_;
};

/// While it lives, new ops carry the path of a module, such as "encoder.0".
class ModuleScope {
 public:
  /// Hears of each variable that is read while the scope is the innermost, except by an imported model.
  using OnRead = std::function<void(const Scope& read, const Variable& variable)>;

  /// `path` is the whole path, since the innermost scope wins. `call` is where the module was called, and
  /// `module` is what `modules` gives for it.
  ModuleScope(std::string path, Location call, const void* module = nullptr, OnRead on_read = {});
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;
  ~ModuleScope();

  /// Where the innermost module was called, or else `here`.
  static Location call(Location here = Location::current());
  /// The modules that are being called on this thread, outermost first.
  static std::vector<const void*> modules();
  /// Makes saving the current entry an error with this reason, unless the entry trains variables.
  static void forbid_saving_unless_training(std::string_view reason);
};

/// A switch that graphs may depend on, such as a module's training mode. A `jit` function that reads one
/// while it is traced is traced again when the switch has changed. Copies share their state.
class Mode {
 public:
  /// A new switch, which shares its state with no other.
  explicit Mode(bool is_on);
  /// Whether it is on. A `jit` function that is being traced then depends on the answer.
  bool get() const;
  /// Switches it, for all copies.
  void set(bool is_on) const;

 private:
  std::shared_ptr<std::atomic<bool>> state_;
};

}  // namespace weft
