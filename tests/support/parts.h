#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

namespace weft::testing {

/// Checks that the text holds each part, except that it lacks those that start with '!'.
inline void check_parts(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    const bool is_wanted = !part.starts_with('!');
    INFO("part: ", part, "\ntext: ", text.substr(0, 2000));
    CHECK((text.find(part.substr(is_wanted ? 0 : 1)) != std::string::npos) == is_wanted);
  }
}

}  // namespace weft::testing
