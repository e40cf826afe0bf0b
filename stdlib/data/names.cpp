#include "weft/data/names.h"

#include <unicode/unistr.h>

namespace weft::data {
namespace {

std::string folded(std::string_view name) {
  std::string result;
  icu::UnicodeString::fromUTF8(name).foldCase().toUTF8String(result);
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

}  // namespace weft::data
