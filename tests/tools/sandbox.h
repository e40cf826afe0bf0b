#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <string>
#include <vector>

#include "support/temporary.h"
#include "weft/io.h"
#include "weft/runtime/files.h"

namespace weft::testing {

struct Outcome {
  int status;
  std::string out, err;
};

/// A folder with the test models, their weights and some inputs, in which to run the real programs.
class Sandbox : public TemporaryFolder {
 public:
  Sandbox() {
    std::filesystem::copy(MODELS, path());
    Tensor weight(f32, {2, 32});
    for (int64_t i = 0; i < weight.size(); ++i) weight.set(i, i);
    save_safetensors(path() / "layer.safetensors", {{"weight", weight}});
    save_safetensors(path() / "step.safetensors", {{"counts", Tensor::from<int64_t>({10, 20, 30})}});
    save_npy(path() / "x.npy", Tensor::from<float>({1, 4, 9, -1}, Shape{2, 2}));
  }

  /// Runs a program with arguments as a shell reads them.
  Outcome run(const std::string& arguments, const std::string& program = WEFT) const {
    const std::string line =
        fmt::format("cd '{}' && '{}' </dev/null >stdout 2>stderr {}", path().string(), program, arguments);
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor): as a user would
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, files::read(path() / "stdout"),
            files::read(path() / "stderr")};
  }

  /// The output of a command that must succeed.
  std::string output_of(const std::string& arguments) const {
    const Outcome outcome = run(arguments);
    INFO("weft ", arguments, "\n", outcome.out, outcome.err);
    REQUIRE(outcome.status == 0);
    CHECK(outcome.err.empty());
    return outcome.out;
  }
};

/// Checks that the text holds each part, except that it lacks those that start with '!'.
inline void check_parts(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    const bool is_wanted = !part.starts_with('!');
    INFO("part: ", part, "\ntext: ", text.substr(0, 2000));
    CHECK((text.find(part.substr(is_wanted ? 0 : 1)) != std::string::npos) == is_wanted);
  }
}

}  // namespace weft::testing
