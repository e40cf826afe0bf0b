#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "weft/tensor.h"

namespace weft {

namespace detail {
struct VariableState;
}

/// Who may change a variable.
struct VariableOptions {
  /// Whether optimisers update it.
  bool trainable = true;
  /// Whether a saved artifact lets its host `set` it although no entry assigns it. Otherwise such a variable
  /// may be kept only in its prepared form, such as a packed matrix.
  bool writable = false;
  /// Whether it is a table of which optimisers update only the rows that a step looks up.
  bool sparse = false;
};

/// Named state that graphs read and assign: a weight, a moment, a cache, a counter. It is a handle, and its
/// identity is the handle, not the name. Compiled code binds it live, so a run sees the latest `set` and what
/// any other function assigned.
class Variable {
 public:
  /// A variable that starts as a copy of `initial`.
  Variable(std::string name, const Tensor& initial, VariableOptions options = {});
  /// A variable that takes `storage` itself as its memory, for readers of large files.
  static Variable adopt(std::string name, Tensor storage, VariableOptions options = {});

  /// The label in dumps, messages and saved files.
  const std::string& name() const;
  /// Changes that label, for all copies of the handle.
  void rename(std::string name) const;

  /// The element type and the shape, which never change.
  const TensorType& type() const;
  /// The type of the elements.
  DType dtype() const { return type().dtype; }
  /// The extent of each axis, outermost first.
  const Shape& shape() const { return type().shape; }
  /// The number of axes.
  int64_t rank() const { return std::ssize(shape()); }
  /// The number of elements.
  int64_t size() const { return type().size(); }

  /// Whether optimisers update it.
  bool trainable() const;
  /// Thaws or freezes it. A `jit` function that read the flag is traced again.
  void set_trainable(bool trainable) const;
  /// As in `VariableOptions`.
  bool writable() const;
  /// As in `VariableOptions`.
  bool sparse() const;

  /// A copy of the current elements. Within a `jit` function it throws: use the variable as an operand.
  Tensor value() const;
  /// Overwrites the elements. Throws, and changes nothing, unless the type and shape match. Within a `jit`
  /// function it throws too: use `assign`.
  void set(const Tensor& value) const;

  /// Grows with every `set` and every run that assigns the variable.
  uint64_t version() const;
  /// The live memory on the host, which never moves. Whoever writes to it calls `touch` afterwards. What a
  /// run on a GPU assigned arrives there with this call, so call it again after such a run.
  const Tensor& storage() const;
  /// Advances the version, and makes the memory on the host the current copy.
  void touch() const;

  /// The same for all copies of one handle, for use as a key.
  const void* identity() const { return state_.get(); }
  /// Whether both are the same variable. (In a graph, `==` compares elements.)
  bool is(const Variable& other) const { return state_ == other.state_; }

 private:
  friend detail::VariableState;
  explicit Variable(std::shared_ptr<detail::VariableState> state);

  std::shared_ptr<detail::VariableState> state_;
};

}  // namespace weft
