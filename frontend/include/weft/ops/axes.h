#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "weft/scope.h"

namespace weft {

/// One axis, a list of them, or by default all.
class Axes {
 public:
  Axes() = default;
  /// One axis, or a list. A negative one counts from the end.
  Axes(int64_t axis) : list_(std::vector{axis}) {}
  Axes(std::initializer_list<int64_t> axes) : list_(axes) {}
  Axes(std::vector<int64_t> axes) : list_(std::move(axes)) {}

  /// Their positions in `type`, in order. Fails if one is missing or stands twice.
  std::vector<int64_t> resolve(const Scope& scope, const TensorType& type) const;

 private:
  std::optional<std::vector<int64_t>> list_;
};

}  // namespace weft
