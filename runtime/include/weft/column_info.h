#pragma once

#include <string>
#include <vector>

namespace weft {

/// What one column of a matrix means.
struct ColumnInfo {
  std::string name;  ///< as in a table's header
  /// Empty for a column of numbers. Otherwise each element is a position in this list, NaN for a missing
  /// value, or `unseen_category`.
  std::vector<std::string> categories;

  bool operator==(const ColumnInfo&) const = default;
};

/// The element for a text that is not among its column's categories.
inline constexpr int unseen_category = -1;

}  // namespace weft
