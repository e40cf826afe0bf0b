#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace weft::testing {

/// Those that WEFT_GRAPHS=FIRST:COUNT chooses, or else the first `count`.
inline std::vector<uint64_t> seeds(uint64_t count) {
  uint64_t first = 0;
  if (const char* range = std::getenv("WEFT_GRAPHS")) {
    char* rest = nullptr;
    first = std::strtoull(range, &rest, 10);
    REQUIRE_MESSAGE(*rest == ':', "WEFT_GRAPHS must be FIRST:COUNT");
    count = std::strtoull(rest + 1, nullptr, 10);
  }
  std::vector<uint64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

}  // namespace weft::testing
