#include "model.h"

#include <fmt/format.h>

#include <algorithm>

#include "gpu_options.h"
#include "inputs.h"
#include "weft/compile.h"
#include "weft/io.h"
#include "weft/onnx.h"
#include "weft/printable.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/runtime/lengths.h"

namespace weft::cli {
namespace {

/// Whether they differ only within the entry's bounds or, if it `may_pad`, along any named axis.
bool is_near(const Signature& entry, const Port& port, TensorType type, bool may_pad) {
  for (size_t axis = 0; axis < std::min(port.axes.size(), type.shape.size()); ++axis) {
    const Bound* bound = artifact::find_bound(entry, port.axes[axis]);
    if (may_pad ? !port.axes[axis].empty()
                : bound != nullptr && type.shape[axis] >= bound->least && type.shape[axis] <= bound->most)
      type.shape[axis] = port.type.shape[axis];
  }
  return type == port.type;
}

/// Whether it takes the inputs without a conversion.
bool has_their_types(const Signature& entry, const TensorMap& inputs) {
  return std::ranges::all_of(entry.inputs, [&](const Port& port) {
    return !inputs.contains(port.name) || inputs.at(port.name).dtype() == port.type.dtype;
  });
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
    if (!is_near(entry, *port, {port->type.dtype, shape}, false))
      return fmt::format("does not take '{}' as {}", name, to_string(shape));
  }
  for (const auto& [name, sizes] : options.dims) {
    std::optional<int64_t> size;
    for (const Port& port : entry.inputs)
      if (const auto axis = std::ranges::find(port.axes, name); axis != port.axes.end())
        size = port.type.shape[axis - port.axes.begin()];
    if (!size) return fmt::format("has no axis named '{}'", name);
    const Bound* bound = artifact::find_bound(entry, name);
    const bool is_within =
        bound != nullptr && sizes.size() == 1 && sizes[0] >= bound->least && sizes[0] <= bound->most;
    if (!is_within && std::ranges::count(sizes, *size) == 0) return fmt::format("has {}={}", name, *size);
  }
  for (const auto& [name, range] : options.bounds) {
    const Bound* bound = artifact::find_bound(entry, name);
    if (bound == nullptr) return fmt::format("has no bounded axis named '{}'", name);
    if (bound->least > range.first || bound->most < range.second)
      return fmt::format("has {}={}..{}", name, bound->least, bound->most);
  }
  for (const auto& [name, tensor] : inputs) {
    const auto port = find(name);
    if (port == entry.inputs.end()) return fmt::format("has no input '{}'", name);
    const TensorType type{port->type.dtype, tensor.shape()};
    if (!is_near(entry, *port, type, may_pad))
      return fmt::format("does not take '{}' as {}", name, to_string(tensor.type()));
  }
  return std::nullopt;
}

/// A line that says why calls of an entry cannot be split, or nothing.
std::string split_refusal(const Executable& executable, const std::string& name) {
  for (const artifact::Program& entry : artifact::contents(executable).entries)
    if (!entry.split_refusal.empty() && (name.empty() || entry.signature.name == name))
      return "\nCompile for this size of the batch, because calls cannot be split: " +
             printable(entry.split_refusal);
  return "";
}

}  // namespace

onnx::ImportOptions import_options(const ModelOptions& options) {
  return {.widen_f16 = options.compile.target == "cpu" && !options.is_exported};
}

Model::Model(ModelOptions options, const TensorMap& inputs, bool may_pad)
    : options_(std::move(options)),
      kind_(model_kind(options_.path)),
      contents_(load(inputs)),
      may_pad_(may_pad) {
  std::string objections;
  const std::vector<Signature> all = std::visit([](const auto& each) { return each.entries(); }, contents_);
  for (size_t position = 0; position < all.size(); ++position) {
    if (const auto reason = objection(all[position], options_, inputs, may_pad))
      objections += fmt::format("\n  {} {}", to_string(all[position]), *reason);
    else
      positions_.push_back(position);
  }
  if (const auto* executable = std::get_if<Executable>(&contents_); executable != nullptr && may_pad)
    objections += split_refusal(*executable, options_.entry);
  if (positions_.empty()) fail("{}: no entry fits:{}", options_.path.string(), objections);
  const auto converts = [&](size_t position) { return !has_their_types(all[position], inputs); };
  if (!std::ranges::all_of(positions_, converts)) std::erase_if(positions_, converts);
  // Of the variants that take the inputs, a call goes to the smallest.
  const auto size_of = [&](size_t position) {
    return std::accumulate(all[position].inputs.begin(), all[position].inputs.end(), int64_t{0},
                           [](int64_t sum, const Port& port) { return sum + port.type.size(); });
  };
  const auto is_variant = [&](size_t position) {
    return !all[position].bounds.empty() && all[position].name == all[positions_[0]].name;
  };
  const bool has_sizes = !inputs.empty() || !options_.dims.empty() || !options_.shapes.empty();
  if (!may_pad && has_sizes && std::ranges::all_of(positions_, is_variant))
    positions_ = {std::ranges::min(positions_, {}, size_of)};
  for (const size_t position : positions_) entries_.push_back(all[position]);
  if (auto* graph = std::get_if<Graph>(&contents_)) *graph = graph->with_entries(positions_);
}

std::variant<Graph, Executable> Model::load(const TensorMap& inputs) {
  if (is_onnx()) return import(inputs);
  const std::filesystem::path& path = options_.path;
  if (!options_.constants.empty() || !options_.padded.empty() || !options_.lengths.empty() ||
      options_.max_size || !options_.outputs.empty())
    fail("{}: --constant, --pad, --lengths, --max-size and --output are for ONNX models", path.string());
  files_ = {path};
  if (kind_ == ModelKind::graph_text) {
    files_.push_back(std::filesystem::path(path).replace_extension(".safetensors"));
    return Graph::load(path);
  }
  const CompileOptions& compile = options_.compile;
  if (!compile.cpu.empty() || !compile.triple.empty() || !compile.optimize || compile.check_finite ||
      compile.weights != WeightType::unchanged || compile.mixed_precision || !compile.winograd)
    fail(
        "{}: an artifact is already compiled; options such as --cpu, --weights and --no-optimize need a "
        "graph",
        path.string());
  if (!has_defaults(compile.gpu) || !compile.tuning.empty())
    fail("{}: an artifact is already compiled; {} needs a graph", path.string(),
         compile.tuning.empty() ? "--gpu" : "--tuning");
  return Executable::load(path);
}

// The shapes and sizes are used up, so they select nothing afterwards.
Graph Model::import(const TensorMap& inputs) {
  const auto model = onnx::Model::load(options_.path, import_options(options_));
  files_ = model.files();
  onnx::GraphOptions binding{
      .dims = std::exchange(options_.dims, {}),
      .shapes = std::exchange(options_.shapes, {}),
      .constants = read_inputs({.model = {.path = options_.path}, .inputs = options_.constants}),
      .outputs = options_.outputs,
      .padded = options_.padded,
      .bounds = std::exchange(options_.bounds, {}),
      .lengths = options_.lengths,
      .max_size = options_.max_size};
  for (const auto* declared : {&model.inputs(), &model.optional_inputs()})
    for (const onnx::Declaration& input : *declared)
      if (const auto constant = binding.constants.find(input.name); constant != binding.constants.end())
        constant->second =
            converted(input.name, constant->second, input.dtype.value_or(constant->second.dtype()));
  for (const auto& [name, tensor] : inputs)
    if (name != "lengths" || binding.lengths.empty()) binding.shapes.emplace(name, tensor.shape());
  if (options_.outputs.empty())
    for (const onnx::Declaration& output : model.outputs()) binding.outputs.push_back(output.name);
  binding.outputs.insert(binding.outputs.end(), options_.values.begin(), options_.values.end());
  return model.graph(binding);
}

const Signature& Model::entry() const {
  const auto dtype_of_port = [](const Port& port) { return port.type.dtype; };
  const auto namesakes = std::ranges::count_if(entries_, [&](const Signature& entry) {
    return entry.name == entries_.front().name &&
           std::ranges::equal(entry.inputs, entries_.front().inputs, {}, dtype_of_port, dtype_of_port);
  });
  if (std::ssize(entries_) == (may_pad_ ? namesakes : 1)) return entries_.front();
  std::string list;
  for (const Signature& entry : entries_) list += "\n  " + to_string(entry);
  fail("{}: choose an entry with --entry, --shape or --dim:{}", options_.path.string(), list);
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
  expect_not_an_input(output, files_);
  expect_not_an_input(output, options_.other_files);
}

}  // namespace weft::cli
