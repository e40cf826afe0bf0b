#pragma once

// What an entry must return. This needs only the runtime, so it can be checked on another machine.

#include <filesystem>
#include <string>
#include <vector>

#include "support/comparison.h"
#include "weft/context.h"

namespace weft::testing {

using Tensors = std::vector<Tensor>;

struct Expectation {
  std::string name;
  Tensors inputs, outputs;
  /// One for each output; those past the end are exact.
  std::vector<Tolerance> tolerances;

  /// What is wrong with these results, or an empty string.
  std::string judge(const Tensors& results) const;
  /// The same for an entry, which is run with guard pages around all inputs and outputs and with outputs that
  /// start out wrong in every bit.
  std::string check(Context& context, const std::string& entry) const;
};

/// Writes a pack: an artifact, and beside it in safetensors one expectation for each of its entries.
void save_pack(const std::filesystem::path& path, const Executable& executable,
               const std::vector<Expectation>& expectations);
std::vector<Expectation> load_expectations(const std::filesystem::path& path, const Executable& executable);

}  // namespace weft::testing
