#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "unicode.h"

namespace weft::text {

/// Bytes of the user's text.
struct Origin {
  uint32_t begin = 0, end = 0;
};

/// Text on its way through a tokenizer. Each byte knows the character of the user's text that it came from.
class AlignedText {
 public:
  AlignedText() = default;
  /// UTF-8 of less than 4 GB, as its own origin.
  explicit AlignedText(std::string_view text) {
    for (uint32_t at = 0; at < text.size(); at = size()) {
      const std::string_view character = character_at(text, at);
      append(character, {at, at + static_cast<uint32_t>(character.size())});
    }
  }

  const std::string& text() const { return text_; }
  size_t size() const { return text_.size(); }
  bool empty() const { return text_.empty(); }
  Origin origin(size_t at) const { return origins_[at]; }
  /// Of a range that is not empty.
  Origin origin(size_t begin, size_t end) const { return {origins_[begin].begin, origins_[end - 1].end}; }
  /// Where a view of `text` starts.
  size_t place_of(std::string_view view) const { return view.data() - text_.data(); }

  void append(std::string_view bytes, Origin origin) {
    text_ += bytes;
    origins_.insert(origins_.end(), bytes.size(), origin);
  }
  /// Appends a view of the other's `text`.
  void append(const AlignedText& other, std::string_view view) {
    text_ += view;
    const auto first = other.origins_.begin() + other.place_of(view);
    origins_.insert(origins_.end(), first, first + view.size());
  }
  AlignedText part(std::string_view view) const {
    AlignedText result;
    result.append(*this, view);
    return result;
  }
  /// With a prefix that belongs to the first character. An empty text stays empty.
  AlignedText prefixed(std::string_view prefix) const {
    AlignedText result;
    if (!empty()) result.append(prefix, origin(0));
    result.append(*this, text_);
    return result;
  }
  /// With each character replaced by the text that `change(character, code)` gives.
  AlignedText mapped(const auto& change) const {
    AlignedText result;
    for (size_t at = 0; at < size();) {
      const std::string_view character = character_at(text_, at);
      result.append(change(character, first_code(character)), origin(at));
      at += character.size();
    }
    return result;
  }

 private:
  std::string text_;
  std::vector<Origin> origins_;
};

}  // namespace weft::text
