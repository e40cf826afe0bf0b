#pragma once

#include <functional>
#include <optional>

#include "weft/value.h"

namespace weft::detail {

/// Computes small results of constants at once, also while a graph is being built.
class ConstantFolder {
 public:
  ConstantFolder();
  /// As `Trace::fold`.
  std::optional<std::vector<Tensor>> operator()(const std::function<std::vector<Value>()>& build,
                                                int64_t most) const;

  /// A variable's elements, to be folded into the current graph. A `jit` function is traced again when they
  /// or the variable's trainable flag change.
  static Tensor value_of(const Variable& variable);

 private:
  std::shared_ptr<Trace> trace_;
};

}  // namespace weft::detail
