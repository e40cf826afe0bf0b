#include "model.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/compile.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

std::variant<Graph, Executable> load(const ModelOptions& options) {
  if (options.compile.target != "cpu")
    fail("there is no device named '{}'; this weft has: cpu", options.compile.target);
  if (options.path.extension() != ".weft") return Graph::load(options.path);
  if (!options.compile.cpu.empty() || !options.compile.optimize || options.compile.check_finite)
    fail("{}: an artifact is already compiled; --cpu, --no-optimize and --check-finite need graph text",
         options.path.string());
  return Executable::load(options.path);
}

/// Why the options and the inputs rule an entry out, if they do.
std::optional<std::string> objection(const Signature& entry, const ModelOptions& options,
                                     const TensorMap& inputs) {
  if (!options.entry.empty() && entry.name != options.entry)
    return fmt::format("is not named '{}'", options.entry);
  const auto find = [&](const std::string& name) {
    return std::ranges::find(entry.inputs, name, &Port::name);
  };
  for (const auto& [name, shape] : options.shapes) {
    const auto port = find(name);
    if (port == entry.inputs.end()) return fmt::format("has no input '{}'", name);
    if (port->type.shape != shape) return fmt::format("does not take '{}' as {}", name, to_string(shape));
  }
  for (const auto& [name, tensor] : inputs) {
    const auto port = find(name);
    if (port == entry.inputs.end()) return fmt::format("has no input '{}'", name);
    if (port->type != tensor.type())
      return fmt::format("does not take '{}' as {}", name, to_string(tensor.type()));
  }
  return std::nullopt;
}

}  // namespace

Model::Model(ModelOptions options, const TensorMap& inputs)
    : options_(std::move(options)), contents_(load(options_)) {
  std::string objections;
  std::vector<std::string> names;
  for (const Signature& entry : std::visit([](const auto& each) { return each.entries(); }, contents_)) {
    if (const auto reason = objection(entry, options_, inputs)) {
      objections += fmt::format("\n  {} {}", describe(entry), *reason);
    } else {
      entries_.push_back(entry);
      names.push_back(entry.name);
    }
  }
  if (entries_.empty()) fail("{}: no entry fits:{}", options_.path.string(), objections);
  if (auto* graph = std::get_if<Graph>(&contents_)) *graph = graph->with_entries(names);
}

const Signature& Model::entry() const {
  if (entries_.size() == 1) return entries_.front();
  std::string list;
  for (const Signature& entry : entries_) list += "\n  " + describe(entry);
  fail("{}: choose an entry with --entry or --shape:{}", options_.path.string(), list);
}

const Graph& Model::graph(std::string_view purpose) const {
  if (is_artifact())
    fail("{}: {} needs graph text, and an artifact holds only compiled code", options_.path.string(),
         purpose);
  return std::get<Graph>(contents_);
}

void Model::add_gradients() {
  const Graph differentiated = graph("--grad").with_gradients();
  entries_ = differentiated.entries();
  contents_ = differentiated;
}

Executable Model::executable() const {
  return is_artifact() ? std::get<Executable>(contents_)
                       : compile(std::get<Graph>(contents_), options_.compile);
}

void Model::protect_from(const std::filesystem::path& output) const {
  const std::filesystem::path weights =
      std::filesystem::path(options_.path).replace_extension(".safetensors");
  std::error_code absent;
  if (equivalent(output, options_.path, absent) || (!is_artifact() && equivalent(output, weights, absent)))
    fail("{}: this file is part of the model; write the output elsewhere", output.string());
}

std::string describe(const Signature& entry) {
  std::vector<std::string> ports;
  ports.reserve(entry.inputs.size());
  for (const Port& port : entry.inputs) ports.push_back(port.name + ": " + to_string(port.type));
  return fmt::format("{}({})", entry.name, fmt::join(ports, ", "));
}

}  // namespace weft::cli
