#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "weft/runtime.h"

namespace weft::testing {

std::string error_of(const auto& action) try {
  action();
  return "nothing was thrown";
} catch (const Error& error) {
  return error.what();
}

/// Whether `condition()` is true in a process of its own, within a minute.
bool holds_in_child(const auto& condition) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(condition() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

/// Checks that `action` throws an `Error` whose message contains `expected`.
void check_error(std::string_view expected, const auto& action) {
  const std::string message = error_of(action);
  INFO("expected: ", std::string(expected), "\nfound: ", message);
  CHECK(message.find(expected) != std::string::npos);
}

inline bool identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && std::ranges::equal(a.raw_span(), b.raw_span());
}

}  // namespace weft::testing
