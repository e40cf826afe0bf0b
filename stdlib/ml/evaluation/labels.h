#pragma once

#include <string_view>

#include "weft/ml/table.h"

namespace weft::ml {

/// Throws, naming the caller and the row, if a target is missing.
void expect_no_gap(std::string_view caller, const Table& targets);

/// Throws, naming the caller, unless the table is one column of whole numbers.
std::vector<int64_t> whole_labels(std::string_view caller, const Table& table);

struct Labels {
  explicit Labels(const std::vector<int64_t>& labels);
  /// In ascending order, with how often each occurs.
  std::vector<int64_t> distinct, counts;
  /// Of each label in `distinct`.
  std::vector<int64_t> positions;
};

}  // namespace weft::ml
