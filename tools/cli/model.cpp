#include "model.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/compile.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

std::variant<Graph, Executable> load(const ModelOptions& options) {
  if (options.path.extension() != ".weft") return Graph::load(options.path);
  if (!options.compile.cpu.empty() || !options.compile.triple.empty() || !options.compile.optimize ||
      options.compile.check_finite)
    fail(
        "{}: an artifact is already compiled; --cpu, --triple, --no-optimize and --check-finite need graph "
        "text",
        options.path.string());
  return Executable::load(options.path);
}

/// Whether they differ only along named axes.
bool is_near(const Port& port, TensorType type) {
  for (size_t axis = 0; axis < std::min(port.axes.size(), type.shape.size()); ++axis)
    if (!port.axes[axis].empty()) type.shape[axis] = port.type.shape[axis];
  return type == port.type;
}

/// Why the options and the inputs rule an entry out, if they do.
std::optional<std::string> objection(const Signature& entry, const ModelOptions& options,
                                     const TensorMap& inputs, bool may_pad) {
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
    if (may_pad ? !is_near(*port, tensor.type()) : port->type != tensor.type())
      return fmt::format("does not take '{}' as {}", name, to_string(tensor.type()));
  }
  return std::nullopt;
}

}  // namespace

Model::Model(ModelOptions options, const TensorMap& inputs, bool may_pad)
    : options_(std::move(options)), contents_(load(options_)), may_pad_(may_pad) {
  std::string objections;
  const std::vector<Signature> all = std::visit([](const auto& each) { return each.entries(); }, contents_);
  for (size_t position = 0; position < all.size(); ++position) {
    if (const auto reason = objection(all[position], options_, inputs, may_pad)) {
      objections += fmt::format("\n  {} {}", to_string(all[position]), *reason);
    } else {
      entries_.push_back(all[position]);
      positions_.push_back(position);
    }
  }
  if (entries_.empty()) fail("{}: no entry fits:{}", options_.path.string(), objections);
  if (auto* graph = std::get_if<Graph>(&contents_)) *graph = graph->with_entries(positions_);
}

const Signature& Model::entry() const {
  const auto namesakes = std::ranges::count(entries_, entries_.front().name, &Signature::name);
  if (std::ssize(entries_) == (may_pad_ ? namesakes : 1)) return entries_.front();
  std::string list;
  for (const Signature& entry : entries_) list += "\n  " + to_string(entry);
  fail("{}: choose an entry with --entry or --shape:{}", options_.path.string(), list);
}

EntryStatistics Model::statistics(const Executable& executable, const Signature& entry) const {
  const size_t selected = &entry - entries_.data();
  return executable.statistics(is_artifact() ? positions_.at(selected) : selected);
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

}  // namespace weft::cli
