#include <fmt/format.h>

#include "model.h"
#include "weft/compile.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/files.h"

namespace weft::cli {
namespace {

std::string row(std::string_view kind, std::string_view name, const TensorType& type) {
  return fmt::format("  {:<9} {:<24} {:<18} {:>12} bytes\n", kind, name, to_string(type), type.bytes());
}

std::string_view name_of(artifact::Role role) {
  return role == artifact::Role::state      ? "variable"
         : role == artifact::Role::constant ? "constant"
                                            : "prepared";
}

std::string summary(const Model& model, const CompileOptions& options) {
  const Executable executable = model.executable();
  const artifact::Artifact& contents = artifact::contents(executable);
  std::string text;
  for (const Signature& entry : model.entries()) {
    text += fmt::format("entry {}\n", to_string(entry));
    for (const Port& port : entry.inputs) text += row("input", port.name, port.type);
    for (const Port& port : entry.outputs) text += row("output", port.name, port.type);
    const EntryStatistics cost = model.statistics(executable, entry);
    text += fmt::format("  kernels: {}, copies: {}, arena: {} bytes\n\n", cost.kernels, cost.copies,
                        cost.arena_bytes);
  }

  size_t bytes = 0;
  std::string rows;
  for (const auto& [name, type, role] : contents.variables) {
    bytes += type.bytes();
    rows += row(name_of(role), name, type);
  }
  text += fmt::format("variables: {}, {} bytes\n{}\n", contents.variables.size(), bytes, rows);
  for (const artifact::Code& code : contents.code)
    text += fmt::format("code for {}: {} bytes, distinct kernels: {}\n", code.level, code.image.size(),
                        code.kernels.size());
  if (!model.is_artifact())
    for (const std::string& remark : remarks(model.graph("remarks"), options)) text += remark + "\n";
  return text;
}

}  // namespace

void inspect_command(const ModelOptions& source, const InspectOptions& options) {
  Model model(source);
  model.protect_from(options.output);
  if (options.gradients) model.add_gradients();
  const std::string text = options.stage ? inspect(model.graph("--stage"), *options.stage, source.compile)
                                         : summary(model, source.compile);
  if (options.output.empty())
    fmt::print("{}", text);
  else
    files::write(options.output, text);
}

}  // namespace weft::cli
