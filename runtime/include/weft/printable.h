#pragma once

// Names come from model files, so they may hold any bytes.

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

/// The length of the character that `text` starts with, or 0 unless it is valid UTF-8 and leaves its
/// surroundings alone.
inline size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const auto within = [&](uint32_t first, uint32_t last) { return first <= code && code <= last; };
  const uint32_t least = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;  // below 0xA0 lie controls
  const bool is_character = within(least, 0x10FFFF) && !within(0xD800, 0xDFFF) && !within(0xFFFE, 0xFFFF);
  const bool breaks_or_turns_the_line = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return is_character && !breaks_or_turns_the_line ? length : 0;
}

/// `text` as one line of valid UTF-8 that is safe for a terminal: other bytes are written as in "\x1B".
inline std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0)
      result += text.substr(0, length);
    else
      result += fmt::format("\\x{:02X}", static_cast<uint8_t>(text.front()));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

}  // namespace weft
