#include "encoding.h"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>

#include "weft/runtime/fail.h"

namespace weft::data::csv {
namespace {

int64_t line_at_end(std::string_view text) {
  return 1 + std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

/// The form of Unicode that ICU finds, or else what Excel saves in western Europe and the Americas.
std::string encoding_of(std::string_view bytes) {
  // ICU gets the start and the first character beyond ASCII. In a whole file of UTF-8, it would take a few
  // damaged bytes for a sign of another encoding.
  const size_t ascii = std::ranges::find_if(bytes, [](uint8_t byte) { return byte >= 0x80; }) - bytes.begin();
  const std::string sample =
      std::string(bytes.substr(0, std::min<size_t>(ascii, 32))).append(bytes.substr(ascii, 6));
  const auto size = static_cast<int32_t>(sample.size());
  UErrorCode status = U_ZERO_ERROR;
  if (const char* marked = ucnv_detectUnicodeSignature(sample.data(), size, nullptr, &status)) return marked;

  constexpr int32_t least_confidence = 25;  // of 100; plain ASCII gets up to 15 for these
  const std::unique_ptr<UCharsetDetector, void (*)(UCharsetDetector*)> detector(ucsdet_open(&status),
                                                                                ucsdet_close);
  ucsdet_setText(detector.get(), sample.data(), size, &status);
  int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.get(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count))
    if (std::string name = ucsdet_getName(match, &status);
        (name == "UTF-8" || name.starts_with("UTF-16")) &&
        ucsdet_getConfidence(match, &status) >= least_confidence)
      return name;
  return "windows-1252";
}

std::string to_utf8(std::string bytes, const std::string& encoding) {
  using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;
  UErrorCode status = U_ZERO_ERROR;
  const Converter from(ucnv_open(encoding.c_str(), &status), ucnv_close),
      to(ucnv_open("UTF-8", &status), ucnv_close);
  ucnv_setToUCallBack(from.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status)) fail("there is no encoding named '{}'", encoding);

  std::string text;
  text.reserve(bytes.size());
  std::array<char, 1 << 14> chunk;
  std::array<UChar, 1 << 12> pivot;
  UChar *pivot_next = pivot.data(), *pivot_end = pivot.data();
  const char *next = bytes.data(), *const end = next + bytes.size();
  do {  // ICU takes less than 2 GiB in a call
    const char* stop = next + std::min<ptrdiff_t>(end - next, 1 << 30);
    char* written = chunk.data();
    status = U_ZERO_ERROR;
    ucnv_convertEx(to.get(), from.get(), &written, chunk.data() + chunk.size(), &next, stop, pivot.data(),
                   &pivot_next, &pivot_end, pivot.data() + pivot.size(), /*reset=*/false,
                   /*flush=*/stop == end, &status);
    text.append(chunk.data(), written);
  } while (status == U_BUFFER_OVERFLOW_ERROR || (U_SUCCESS(status) && next != end));
  if (U_SUCCESS(status)) return text;
  // The last lines before the fault may still be on their way.
  std::copy_if(pivot_next, pivot_end, std::back_inserter(text),
               [](UChar unit) { return unit == '\n' || unit == '\r'; });
  fail("line {}: the text is not valid {}; save the file as UTF-8, or set `encoding`", line_at_end(text),
       encoding);
}

}  // namespace

std::string decode(std::string bytes, const std::string& encoding) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    fail("this is a workbook or a zip archive; save the sheet as CSV");
  if (bytes.starts_with("\x1F\x8B")) fail("the file is compressed twice: run gunzip on it once");
  const std::string name = encoding.empty() ? encoding_of(bytes) : encoding;
  std::string text = to_utf8(std::move(bytes), name);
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
