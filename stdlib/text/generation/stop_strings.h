#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace weft::text {

/// Passes a text on piece by piece, up to the first of some strings. It holds back what may be the start of
/// one.
class StopStrings {
 public:
  explicit StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {}

  /// The text that is now known to lie before any of them.
  std::string push(const std::string& piece) {
    if (has_stopped_) return "";
    held_ += piece;
    size_t end = std::string::npos;
    for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
    has_stopped_ = end != std::string::npos;
    if (has_stopped_) return std::exchange(held_, "").substr(0, end);

    const auto may_start_at = [&](size_t start) {
      const std::string_view rest = std::string_view(held_).substr(start);
      return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(rest); });
    };
    for (end = 0; end < held_.size() && !may_start_at(end);) ++end;
    return std::exchange(held_, held_.substr(end)).substr(0, end);
  }

  /// What was held back, at the end.
  std::string finish() { return std::exchange(held_, ""); }
  bool has_stopped() const { return has_stopped_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace weft::text
