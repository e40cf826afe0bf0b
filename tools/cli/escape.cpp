#include "escape.h"

#include <algorithm>

namespace weft::cli {
namespace {

std::string with_entities(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += letter;
    }
  }
  return result;
}

/// A character is counted at its first byte. From U+3000 on, most are twice as wide.
size_t columns_at(char byte) {
  const auto bits = static_cast<uint8_t>(byte);
  return (bits & 0xC0) == 0x80 ? 0 : bits >= 0xE3 ? 2 : 1;
}

}  // namespace

std::string printable_lines(std::string_view text) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

std::string markup(std::string_view text) { return with_entities(printable(text)); }

std::string markup_lines(std::string_view text) { return with_entities(printable_lines(text)); }

size_t columns_of(std::string_view text) {
  size_t columns = 0;
  for (const char byte : text) columns += columns_at(byte);
  return columns;
}

std::string fitted(std::string_view text, size_t columns, Keep keep) {
  std::string whole = printable(text);
  const size_t total = columns_of(whole);
  if (total <= columns) return whole;
  if (columns == 0) return "";
  size_t cut = 0, before = 0;  // in bytes and in columns
  const auto is_past_cut = [&] {
    const size_t next = columns_at(whole[cut]);
    return next > 0 && (keep == Keep::start ? before + next >= columns : total - before < columns);
  };
  for (; cut < whole.size() && !is_past_cut(); ++cut) before += columns_at(whole[cut]);
  return keep == Keep::start ? whole.substr(0, cut) + "…" : "…" + whole.substr(cut);
}

}  // namespace weft::cli
