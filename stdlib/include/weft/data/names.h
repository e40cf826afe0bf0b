#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace weft::data {

/// Finds the names of columns or of categories as people retype them: as they are, or else in another letter
/// case if that fits only one.
class NameIndex {
 public:
  /// Copies the names, in UTF-8, that `name_of` gives for the items.
  template <class Items, class NameOf = std::identity>
  explicit NameIndex(const Items& items, NameOf name_of = {}) {
    for (size_t position = 0; const auto& item : items) add(std::invoke(name_of, item), position++);
  }

  /// The position of the item that this name stands for.
  std::optional<size_t> find(std::string_view name) const;
  /// Whether several items have this name but for its letter case.
  bool is_ambiguous(std::string_view name) const;

 private:
  void add(std::string_view name, size_t position);

  std::unordered_map<std::string, size_t> exact_;
  std::unordered_map<std::string, std::optional<size_t>> folded_;  // none where several names fit
};

}  // namespace weft::data
