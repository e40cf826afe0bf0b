#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace weft::text {

/// Throws, with the place of the first bad byte, unless `text` is UTF-8.
void expect_utf8(std::string_view text);

/// The bytes of the character that `text`, which is UTF-8 and not empty, starts with.
std::string_view first_character(std::string_view text);

/// Its code point, or -1 if `text` starts with no character.
int32_t first_code(std::string_view text);
std::string utf8_of(int32_t code);
/// The character of UTF-8 text that ends at `end`, or that starts at `start`; nothing at the text's own ends.
std::string_view character_before(std::string_view text, size_t end);
std::string_view character_at(std::string_view text, size_t start);

/// Unicode's property White_Space.
bool is_space(int32_t code);
/// Without the characters at these ends that `is_dropped` accepts.
std::string_view stripped(std::string_view text, bool left, bool right,
                          const std::function<bool(int32_t)>& is_dropped);
int64_t count_characters(std::string_view text);
/// With each `old`, which must not be empty, replaced.
std::string replaced(std::string_view text, std::string_view old, std::string_view replacement);

/// Removes from `bytes` all but a last character that may yet be completed, or all if they `are_last`, and
/// returns that as UTF-8. Each longest stretch that starts a character in vain becomes one U+FFFD.
std::string take_characters(std::string& bytes, bool are_last);

// A byte-level vocabulary writes each byte as a visible character.

std::string to_visible(std::string_view bytes);
/// Nothing if `visible` has a character that stands for no byte.
std::optional<std::string> from_visible(std::string_view visible);

}  // namespace weft::text
