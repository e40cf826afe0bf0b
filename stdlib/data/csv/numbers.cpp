#include "numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>
#include <string>

namespace weft::data::csv {
namespace {

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// As C++ writes numbers.
std::optional<Number> parse_plain(std::string_view text) {
  const char *begin = std::to_address(text.begin()), *end = begin + text.size();
  if (int64_t integer = 0; std::from_chars(begin, end, integer) == std::from_chars_result{end, std::errc()})
    return Number{integer == 0 && text[0] == '-' ? -0.0 : static_cast<double>(integer), integer};
  double value = 0;
  const auto [stop, error] = std::from_chars(begin, end, value);
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc::result_out_of_range) {
    const size_t exponent = text.find_first_of("eE");
    const bool is_tiny = exponent != std::string_view::npos ? text[exponent + 1] == '-'
                                                            : text[text.find_first_not_of("-0")] == '.';
    value = std::copysign(is_tiny ? 0 : HUGE_VAL, text[0] == '-' ? -1 : 1);
  }
  return Number{value, std::nullopt};
}

/// Without a plus or groups, and with a point.
std::optional<std::string> plain_form(std::string_view text, char decimal) {
  std::string plain;
  if (remove_prefix(text, "-") || remove_prefix(text, "\u2212"))
    plain = "-";
  else
    remove_prefix(text, "+");
  // After the sign come digits, a mark, "inf" or "nan".
  if (text.substr(0, 1).find_first_of("0123456789.,iInN") != 0) return std::nullopt;
  const size_t first = leading_digits(text);
  const bool may_group = first >= 1 && first <= 3 && text[0] != '0';
  plain += text.substr(0, first);
  text.remove_prefix(first);
  for (const std::string_view mark : {decimal == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"}) {
    if (!may_group || !text.starts_with(mark)) continue;
    for (; remove_prefix(text, mark); text.remove_prefix(3)) {
      if (leading_digits(text) != 3) return std::nullopt;
      plain += text.substr(0, 3);
    }
    break;
  }
  if (text.find(decimal == '.' ? ',' : '.') != std::string_view::npos) return std::nullopt;
  plain += text;
  std::ranges::replace(plain, decimal, '.');
  return plain;
}

}  // namespace

std::optional<Number> parse_number(std::string_view text, char decimal) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (text.empty()) return std::nullopt;
  if (decimal == '.' || text.find('.') == std::string_view::npos)
    if (const auto number = parse_plain(text)) return number;
  if (text == "true" || text == "True" || text == "TRUE") return Number{1, 1, true};
  if (text == "false" || text == "False" || text == "FALSE") return Number{0, 0, true};
  const auto plain = plain_form(text, decimal);
  return plain ? parse_plain(*plain) : std::nullopt;
}

}  // namespace weft::data::csv
