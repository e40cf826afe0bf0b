#pragma once

#include <algorithm>
#include <cctype>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// How many letters must be added, dropped, replaced or swapped with a neighbour, whatever their case.
inline size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) == std::tolower(static_cast<unsigned char>(b[j]));
  };
  std::vector<size_t> older(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({row[j] + 1, last[j + 1] + 1, last[j] + (same(i, j) ? 0 : 1)});
      if (i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j))
        row[j + 1] = std::min(row[j + 1], older[j - 1] + 1);
    }
  }
  return row.back();
}

/// The end of a message about an unknown word: "; did you mean 'x'?", or nothing if no known one is near it
/// or contains it.
inline std::string did_you_mean(std::string_view word, const std::vector<std::string>& known) {
  const std::string* best = nullptr;
  size_t least = SIZE_MAX;
  for (const std::string& each : known) {
    const size_t distance = edit_distance(word, each);
    const bool is_near =
        distance <= (word.size() + 1) / 3 || (word.size() > 2 && each.find(word) != std::string::npos);
    if (!is_near || distance >= least) continue;
    best = &each;
    least = distance;
  }
  return best != nullptr ? "; did you mean '" + *best + "'?" : "";
}

}  // namespace weft
