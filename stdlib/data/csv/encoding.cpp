#include "encoding.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "weft/runtime/fail.h"

namespace weft::data::csv {
namespace {

using namespace std::string_view_literals;

int64_t line_at_end(std::string_view text) {
  return 1 + std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

void append_utf8(std::string& text, uint32_t code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(extra == 0 ? code : (0xFF80 >> extra | code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::string from_units(std::string_view bytes, size_t width, bool is_big_endian) {
  const auto unit = [&](size_t at) {
    uint32_t code = 0;
    for (size_t i = 0; i < width; ++i)
      code = code << 8 | static_cast<uint8_t>(bytes[at + (is_big_endian ? i : width - 1 - i)]);
    return code;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += width) {
    if (at + width > bytes.size())
      fail("line {}: the UTF-{} text ends within a character", line_at_end(text), 8 * width);
    uint32_t code = unit(at);
    if (width == 2 && code >> 10 == 0x36 && at + 4 <= bytes.size() && unit(at + 2) >> 10 == 0x37)
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at += 2) & 0x3FF));
    if (code >> 11 == 0x1B || code > 0x10FFFF)
      fail("line {}: the UTF-{} text has an invalid character", line_at_end(text), 8 * width);
    append_utf8(text, code);
  }
  return text;
}

struct Utf8Survey {
  size_t first_fault = std::string_view::npos;
  bool has_sequences = false;
};

Utf8Survey survey(std::string_view text) {
  Utf8Survey found;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto lead = static_cast<uint8_t>(text[at]);
    if (lead < 0x80) continue;
    const size_t length = std::countl_one(lead);
    if (lead >= 0xC2 && lead <= 0xF4 && at + length <= text.size() &&
        std::ranges::all_of(text.substr(at + 1, length - 1),
                            [](char next) { return (next & 0xC0) == 0x80; })) {
      found.has_sequences = true;
      at += length - 1;
    } else {
      found.first_fault = std::min(found.first_fault, at);
    }
  }
  return found;
}

/// It is Latin-1, but for the bytes from 0x80 to 0x9F.
std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view own = u"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ";
  std::string text;
  for (const uint8_t byte : bytes) append_utf8(text, byte >= 0x80 && byte < 0xA0 ? own[byte - 0x80] : byte);
  return text;
}

std::string to_utf8(std::string bytes) {
  const std::string_view view = bytes;
  if (view.starts_with("PK\3\4") || view.starts_with("\xD0\xCF\x11\xE0"))
    fail("this is a workbook or a zip archive; save the sheet as CSV");
  if (view.starts_with("\x1F\x8B")) fail("the file is compressed twice: run gunzip on it once");
  if (view.starts_with("\xFF\xFE\0\0"sv) || view.starts_with("\0\0\xFE\xFF"sv))
    return from_units(view, 4, view[0] == 0);
  if (view.starts_with("\xFF\xFE") || view.starts_with("\xFE\xFF"))
    return from_units(view, 2, view[0] == '\xFE');
  // Without a mark, UTF-16 shows by the zero half of each digit and delimiter.
  size_t zeros[2] = {};
  const std::string_view start = view.substr(0, 4096);
  for (size_t at = 0; at < start.size(); ++at) zeros[at % 2] += start[at] == 0;
  if (std::max(zeros[0], zeros[1]) > start.size() / 4 + 2 * std::min(zeros[0], zeros[1]))
    return from_units(view, 2, zeros[0] > zeros[1]);

  const auto [fault, has_sequences] = survey(view);
  if (fault == std::string_view::npos) return bytes;
  if (has_sequences && view.find('\0') == std::string_view::npos)
    fail("line {}: the text is UTF-8 elsewhere, but not here; save the file as UTF-8",
         line_at_end(view.substr(0, fault)));
  return from_windows_1252(view);
}

}  // namespace

std::string decode(std::string bytes) {
  std::string text = to_utf8(std::move(bytes));
  if (text.ends_with('\x1A')) text.pop_back();  // the end mark of DOS
  size_t at = 0, end = 0;
  while (text.compare(at, 3, "\xEF\xBB\xBF") == 0) at += 3;
  for (; at < text.size(); ++at) {
    if (text[at] == 0)
      fail("line {}: there is a zero byte, so this is not text", line_at_end({text.data(), end}));
    if (text[at] != '\r') {
      text[end++] = text[at];
      continue;
    }
    // Writing "\r\n" in text mode on Windows doubles the "\r".
    at += text.compare(at, 3, "\r\r\n") == 0 ? 2 : text.compare(at, 2, "\r\n") == 0 ? 1 : 0;
    text[end++] = '\n';
  }
  text.resize(end);
  return text;
}

}  // namespace weft::data::csv
