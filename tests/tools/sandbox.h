#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <string>
#include <vector>

#include "support/parts.h"
#include "support/shell.h"
#include "weft/io.h"
#include "weft/runtime/files.h"

namespace weft::testing {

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
    return run_in(*this, fmt::format("'{}' {}", program, arguments));
  }

  std::string output_of(const std::string& arguments) const {
    return testing::output_of(*this, "'" WEFT "' " + arguments);
  }

  /// If it is not installed, this says that what needs it is skipped.
  bool has_program(const std::string& name) const {
    const bool is_here = run_in(*this, "command -v " + name).status == 0;
    if (!is_here) fmt::print("skipped: a check with {}, which is not installed\n", name);
    return is_here;
  }

  /// A page in the folder, as Chromium has it once its script has run.
  std::string page_after_script(const std::string& address) const {
    return run(fmt::format(
                   "--headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run "
                   "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --dump-dom 'file://{}'",
                   (path() / address).string()),
               "chromium")
        .out;
  }
};

}  // namespace weft::testing
