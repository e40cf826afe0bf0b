#include "unicode.h"

#include <utf8proc.h>
#include "weft/runtime/fail.h"

#include <algorithm>
#include <array>
#include <bit>

namespace weft::text {
namespace {

const uint8_t* data_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

/// Whether `bytes` are a character cut short. Only a second byte has limits of its own, and each lead allows
/// the lowest or the highest.
bool is_unfinished(std::string_view bytes) {
  const size_t length = std::countl_one(data_of(bytes)[0]);
  if (bytes.size() >= length) return false;
  return std::ranges::any_of(std::array{'\x80', '\xBF'}, [&](char filler) {
    return first_code(std::string(bytes).append(length - bytes.size(), filler)) >= 0;
  });
}

/// The visible characters of Latin-1 stand for themselves, and the other bytes take those from U+0100 on.
struct Alphabet {
  constexpr Alphabet() {
    byte_of.fill(-1);
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      code_of[byte] = is_visible ? byte : spare++;
      byte_of[code_of[byte]] = byte;
    }
  }

  std::array<int32_t, 256> code_of{};
  std::array<int32_t, 512> byte_of{};
};
constexpr Alphabet alphabet;

}  // namespace

void expect_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size(); at += first_character(text.substr(at)).size())
    if (first_code(text.substr(at)) < 0)
      fail("the text is not UTF-8: line {} has the byte 0x{:02X}",
           std::ranges::count(text.substr(0, at), '\n') + 1, data_of(text)[at]);
}

std::string_view first_character(std::string_view text) {
  return text.substr(0, std::max(1, std::countl_one(data_of(text)[0])));
}

int32_t first_code(std::string_view text) {
  int32_t code = -1;
  utf8proc_iterate(data_of(text), std::ssize(text), &code);
  return code;
}

std::string utf8_of(int32_t code) {
  std::array<uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
}

std::string_view character_before(std::string_view text, size_t end) {
  if (end == 0) return {};
  size_t start = end - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  return text.substr(start, end - start);
}

std::string_view character_at(std::string_view text, size_t start) {
  return start < text.size() ? first_character(text.substr(start)) : std::string_view();
}

bool is_space(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) ||
         (code >= '\t' && code <= '\r') || code == 0x85;
}

std::string_view stripped(std::string_view text, bool left, bool right,
                          const std::function<bool(int32_t)>& is_dropped) {
  while (left && !text.empty() && is_dropped(first_code(text)))
    text.remove_prefix(first_character(text).size());
  while (right && !text.empty() && is_dropped(first_code(character_before(text, text.size()))))
    text.remove_suffix(character_before(text, text.size()).size());
  return text;
}

int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string replaced(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string result;
  for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

std::string take_characters(std::string& bytes, bool are_last) {
  std::string text;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    size_t length = 1;
    if (first_code(rest) >= 0) {
      length = first_character(rest).size();
      text += rest.substr(0, length);
    } else {
      if (!are_last && is_unfinished(rest)) break;
      while (length < rest.size() && is_unfinished(rest.substr(0, length + 1))) ++length;
      text += "\uFFFD";
    }
    rest.remove_prefix(length);
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

std::string to_visible(std::string_view bytes) {
  std::string visible;
  for (const uint8_t byte : bytes) visible += utf8_of(alphabet.code_of[byte]);
  return visible;
}

std::optional<std::string> from_visible(std::string_view visible) {
  std::string bytes;
  for (; !visible.empty(); visible.remove_prefix(first_character(visible).size())) {
    const int32_t code = first_code(visible);
    if (code < 0 || code >= std::ssize(alphabet.byte_of) || alphabet.byte_of[code] < 0) return std::nullopt;
    bytes += static_cast<char>(alphabet.byte_of[code]);
  }
  return bytes;
}

}  // namespace weft::text
