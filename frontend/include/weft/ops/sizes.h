#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "weft/scope.h"

namespace weft {

/// A number for each spatial axis, or one for all.
class Sizes {
 public:
  /// One number, or a list with the outermost axis first.
  Sizes(int64_t all) : list_{all} {}
  Sizes(std::initializer_list<int64_t> each) : list_(each) {}
  Sizes(std::vector<int64_t> each) : list_(std::move(each)) {}

  /// One for each of `axes`. Fails, naming `option`, if there is another number of them or one is below
  /// `least`.
  std::vector<int64_t> resolve(const Scope& scope, std::string_view option, int64_t axes,
                               int64_t least) const;

 private:
  std::vector<int64_t> list_;
};

}  // namespace weft
