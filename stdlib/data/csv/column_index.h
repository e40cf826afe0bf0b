#pragma once

#include <algorithm>
#include <cctype>

#include "weft/data/names.h"

namespace weft::data::csv {

/// Finds columns as a `NameIndex` does, or else with '_' for each space or mark, if that fits only one.
/// Converters make such identifiers of a table's names.
class ColumnIndex {
 public:
  template <class Items, class NameOf = std::identity>
  explicit ColumnIndex(const Items& items, NameOf name_of = {})
      : names_(items, name_of),
        identifiers_(items, [&](const auto& item) { return identifier(std::invoke(name_of, item)); }) {
    for (const auto& item : items) ++counts_[identifier(std::invoke(name_of, item))];
  }

  std::optional<size_t> find(std::string_view name) const {
    if (const std::optional<size_t> position = names_.find(name)) return position;
    const std::string wanted = identifier(std::string(name));
    return counts_.contains(wanted) && counts_.at(wanted) > 1 ? std::nullopt : identifiers_.find(wanted);
  }

 private:
  static std::string identifier(std::string name) {
    const auto is_mark = [](unsigned char letter) {
      return letter < 0x80 && letter != '+' && std::isalnum(letter) == 0;
    };
    std::ranges::replace_if(name, is_mark, '_');
    return name;
  }

  NameIndex names_, identifiers_;
  std::unordered_map<std::string, int> counts_;  // of each identifier
};

}  // namespace weft::data::csv
