#include "encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "weft/runtime/fail.h"

namespace weft::data::csv {
namespace {

using namespace std::string_view_literals;

int64_t line_at_end(std::string_view text) {
  return 1 + std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

/// Converts up to the end, or up to what is not valid in the encoding. Returns whether it reached the end.
bool convert(std::string& bytes, const std::string& encoding, std::string& text) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    fail("this system cannot read the encoding '{}'", encoding);
  text.clear();
  char* next = bytes.data();
  size_t left = bytes.size();
  for (bool has_more = true; has_more;) {
    char chunk[1 << 14], *end = chunk;
    size_t room = sizeof chunk;
    has_more = iconv(converter, &next, &left, &end, &room) == SIZE_MAX && errno == E2BIG;
    text.append(chunk, end);
  }
  iconv_close(converter);
  return left == 0;
}

std::string encoding_of(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    fail("this is a workbook or a zip archive; save the sheet as CSV");
  if (bytes.starts_with("\x1F\x8B")) fail("the file is compressed twice: run gunzip on it once");
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  const size_t zero = bytes.substr(0, 2).find('\0');
  return zero == 0 ? "UTF-16BE" : zero == 1 ? "UTF-16LE" : "UTF-8";
}

std::string to_utf8(std::string bytes, const std::string& given) {
  const std::string encoding = given.empty() ? encoding_of(bytes) : given;
  std::string text;
  if (convert(bytes, encoding, text)) return text;
  const int64_t line = line_at_end(text);
  // What Excel saves as plain "CSV" in western Europe and the Americas.
  const bool was_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  if (given.empty() && encoding == "UTF-8" && was_ascii && convert(bytes, "WINDOWS-1252", text)) return text;
  fail("line {}: the text is not valid {}; save the file as UTF-8, or set `encoding`", line, encoding);
}

}  // namespace

std::string decode(std::string bytes, const std::string& encoding) {
  std::string text = to_utf8(std::move(bytes), encoding);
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
