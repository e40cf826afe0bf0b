#include "weft/data/names.h"

#include <unicode/normalizer2.h>
#include <unicode/unistr.h>

namespace weft::data {
namespace {

/// macOS stores an accent as a character of its own, so all are made so.
std::string folded(std::string_view name) {
  std::string result;
  UErrorCode status = U_ZERO_ERROR;
  icu::Normalizer2::getNFDInstance(status)
      ->normalize(icu::UnicodeString::fromUTF8(name).foldCase(), status)
      .toUTF8String(result);
  return result;
}

}  // namespace

void NameIndex::add(std::string_view name, size_t position) {
  exact_.emplace(name, position);
  if (const auto [entry, is_new] = folded_.emplace(folded(name), position); !is_new) entry->second.reset();
}

std::optional<size_t> NameIndex::find(std::string_view name) const {
  if (const auto found = exact_.find(std::string(name)); found != exact_.end()) return found->second;
  const auto found = folded_.find(folded(name));
  return found == folded_.end() ? std::nullopt : found->second;
}

bool NameIndex::is_ambiguous(std::string_view name) const {
  const auto found = folded_.find(folded(name));
  return found != folded_.end() && !found->second;
}

}  // namespace weft::data
