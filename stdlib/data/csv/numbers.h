#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::data::csv {

struct Number {
  double value;
  /// If it is written as one, and fits.
  std::optional<int64_t> integer;
  /// Whether it is written as true or false.
  bool is_boolean = false;
};

inline size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

/// Reads a number whose decimal mark is '.' or ','. The other, a space or an apostrophe may stand between
/// groups of three digits. It does not depend on the locale.
std::optional<Number> parse_number(std::string_view text, char decimal);

/// Whether it is a number with either mark.
inline bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

}  // namespace weft::data::csv
