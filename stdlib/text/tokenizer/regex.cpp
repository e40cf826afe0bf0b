#include "regex.h"

#include <oniguruma.h>
#include "weft/runtime/fail.h"

#include <array>

#include "unicode.h"

namespace weft::text {
namespace {

const OnigUChar* data_of(std::string_view text) { return reinterpret_cast<const OnigUChar*>(text.data()); }

std::string message_of(int error, OnigErrorInfo details = {}) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  onig_error_code_to_str(message.data(), error, &details);
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  static OnigEncoding encoding = ONIG_ENCODING_UTF8;
  static const int initialized = onig_initialize(&encoding, 1);
  OnigRegex code = nullptr;
  OnigErrorInfo details{};
  const int status = initialized != ONIG_NORMAL
                         ? initialized
                         : onig_new(&code, data_of(pattern), data_of(pattern) + pattern.size(),
                                    ONIG_OPTION_NONE, encoding, ONIG_SYNTAX_ONIGURUMA, &details);
  if (status != ONIG_NORMAL) fail("cannot read the pattern: {}", message_of(status, details));
  code_.reset(code, onig_free);
}

std::string Regex::escaped(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    if (std::string_view(R"(\^$.|?*+()[]{})").find(byte) != std::string_view::npos) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

Regex Regex::read(const Json& json) {
  const std::string pattern = json["Regex"] ? json["Regex"].text() : escaped(json["String"].text());
  try {
    return Regex(pattern);
  } catch (const Error& error) {
    json.fail(error.what());
  }
}

std::vector<Regex::Stretch> Regex::split(std::string_view text) const {
  const std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> match(
      onig_region_new(), [](OnigRegion* region) { onig_region_free(region, /*free_self=*/1); });
  if (!match) throw std::bad_alloc();
  if (text.size() > INT32_MAX) fail("the text has {} bytes, but the limit is {}", text.size(), INT32_MAX);
  const OnigUChar *start = data_of(text), *stop = start + text.size();
  std::vector<Stretch> stretches;
  size_t done = 0;
  const auto add_gap = [&](size_t end) {
    if (end > done) stretches.push_back({text.substr(done, end - done), false});
  };
  for (size_t from = 0; !text.empty();) {
    const int status = onig_search(static_cast<OnigRegex>(code_.get()), start, stop, start + from, stop,
                                   match.get(), ONIG_OPTION_NONE);
    if (status == ONIG_MISMATCH) break;
    if (status < 0) fail("the tokenizer's pattern cannot split the text: {}", message_of(status));
    // With `\K`, a match may start before the search does.
    const size_t begin = std::max<size_t>(match->beg[0], from), end = std::max<size_t>(match->end[0], begin);
    if (end > done || stretches.empty()) {
      add_gap(begin);
      stretches.push_back({text.substr(begin, end - begin), true});
      done = end;
    }
    if (begin == text.size()) break;
    from = end + (begin == end ? character_at(text, end).size() : 0);
  }
  add_gap(text.size());
  return stretches;
}

}  // namespace weft::text
