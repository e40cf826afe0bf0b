#include "weft/ops/sizes.h"

#include <fmt/core.h>

namespace weft {

std::vector<int64_t> Sizes::resolve(const Scope& scope, std::string_view option, int64_t axes,
                                    int64_t least) const {
  if (list_.size() != 1 && std::ssize(list_) != axes)
    scope.fail(fmt::format("{} is {}, but must be one number or {}", option, to_string(list_), axes));
  for (const int64_t size : list_)
    if (size < least || size > INT32_MAX)
      scope.fail(
          fmt::format("{} is {}, but must be from {} to {}", option, to_string(list_), least, INT32_MAX));
  return list_.size() == 1 ? std::vector(axes, list_[0]) : list_;
}

}  // namespace weft
