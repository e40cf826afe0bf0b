#include "load.h"

#include <algorithm>

#include "file_kind.h"
#include "progress.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::cli {
namespace {

struct Names {
  explicit Names(const std::filesystem::path& path) {
    const Model model({.path = path});
    for (const Signature& entry : model.entries()) {
      entries.push_back(entry.name);
      for (const Port& input : entry.inputs) inputs.push_back(input.name);
    }
  }

  std::vector<std::string> entries, inputs;
};

/// Throws if a name in the options is not the model's, but near one that is.
void report_misspelling(const ModelOptions& options, const TensorMap& inputs) {
  const Names names(options.path);
  const auto check = [&](std::string_view noun, const std::string& name,
                         const std::vector<std::string>& known) {
    const std::string guess = did_you_mean(name, known);
    if (!guess.empty() && std::ranges::count(known, name) == 0)
      fail("{}: there is no {} named '{}'{}", options.path.string(), noun, name, guess);
  };
  check("entry", options.entry, names.entries);
  for (const auto& [name, shape] : options.shapes) check("input", name, names.inputs);
  for (const auto& [name, tensor] : inputs) check("input", name, names.inputs);
}

}  // namespace

Model load_model(const ModelOptions& options, const TensorMap& inputs, bool may_pad) {
  const Progress progress("loading");
  try {
    return Model(options, inputs, may_pad);
  } catch (const Error&) {
    // Only where a name was given, since this reads the file again. The importer lists such names itself.
    if ((!options.entry.empty() || options.shapes.size() + inputs.size() > 0) &&
        model_kind(options.path) != ModelKind::onnx)
      report_misspelling(options, inputs);
    throw;
  }
}

}  // namespace weft::cli
