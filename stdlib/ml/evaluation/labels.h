#pragma once

#include <string_view>

#include "weft/tensor.h"

namespace weft::ml {

/// Throws, naming the caller, unless the tensor is one column of whole numbers.
std::vector<int64_t> whole_labels(std::string_view caller, const Tensor& labels);

struct Labels {
  explicit Labels(const std::vector<int64_t>& labels);
  /// In ascending order, with how often each occurs.
  std::vector<int64_t> distinct, counts;
  /// Of each label in `distinct`.
  std::vector<int64_t> positions;
};

}  // namespace weft::ml
