#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>

#include "support/temporary.h"
#include "weft/runtime/files.h"

namespace weft::testing {

struct Outcome {
  int status;
  std::string out, err;
};

/// Runs a command in a folder, as a shell reads it.
inline Outcome run_in(const TemporaryFolder& folder, const std::string& command) {
  const std::string line =
      fmt::format("cd '{}' && exec </dev/null >stdout 2>stderr && {}", folder.path().string(), command);
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor): as a user would
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, files::read(folder / "stdout"),
          files::read(folder / "stderr")};
}

/// The output of a command that must succeed.
inline std::string output_of(const TemporaryFolder& folder, const std::string& command) {
  const Outcome outcome = run_in(folder, command);
  INFO(command, "\n", outcome.out, outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
  return outcome.out;
}

}  // namespace weft::testing
