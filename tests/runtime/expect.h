#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "weft/runtime.h"

namespace weft::testing {

/// Checks that `action` throws an `Error` whose message contains `expected`.
void check_error(std::string_view expected, const auto& action) {
  std::string message = "nothing was thrown";
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }
  INFO("expected: ", std::string(expected), "\nfound: ", message);
  CHECK(message.find(expected) != std::string::npos);
}

inline bool identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && std::ranges::equal(a.raw_span(), b.raw_span());
}

}  // namespace weft::testing
