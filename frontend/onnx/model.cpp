#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "batch.h"
#include "binding.h"
#include "bounded/sizes.h"
#include "expression.h"
#include "extent.h"
#include "importer.h"
#include "scope_state.h"
#include "weft/ops/lengths.h"
#include "weft/runtime/suggest.h"

namespace weft::onnx {

std::string to_string(const Declaration& declaration) {
  std::vector<std::string> axes;
  for (const auto& [size, symbol] : declaration.shape.value_or(std::vector{Dimension{{}, "..."}}))
    axes.push_back(size ? std::to_string(*size) : symbol.empty() ? "?" : symbol);
  return fmt::format("{}: {}[{}]", declaration.name, declaration.dtype ? name_of(*declaration.dtype) : "?",
                     fmt::join(axes, ","));
}

Model Model::load(const std::filesystem::path& path, ImportOptions options) {
  const auto definition = std::make_shared<Definition>(read_definition(path));
  for (const auto& [name, lowering] : options.lowerings)
    if (!lowering) fail("the lowering of '{}' is empty", name);
  definition->lowerings = std::move(options.lowerings);
  expect_within_limits(*definition);
  adopt_weights(*definition);
  return Model(definition);
}

const std::vector<Declaration>& Model::inputs() const { return definition_->inputs; }
const std::vector<Declaration>& Model::outputs() const { return definition_->outputs; }
const std::vector<std::filesystem::path>& Model::files() const { return definition_->files; }
const std::vector<Variable>& Model::variables() const { return definition_->variables; }

Variable Model::variable(std::string_view name) const {
  std::vector<std::string> names;
  for (const Variable& each : variables()) {
    if (each.name() == name) return each;
    names.push_back(each.name());
  }
  fail("{}: there is no variable '{}'{}", files()[0].string(), name, did_you_mean(name, names));
}

std::vector<Variable> Model::parameters() const {
  std::vector<Variable> trainable;
  std::ranges::copy_if(variables(), std::back_inserter(trainable), &Variable::trainable);
  return trainable;
}

std::vector<Value> Model::operator()(const Operands& inputs, const std::vector<std::string>& outputs,
                                     std::optional<int64_t> max_size) const {
  const detail::MaxSize bound(max_size);
  const Importer importer(*definition_);
  const std::string file = files()[0].filename().string();
  const Scope scope(file, inputs.location());
  if (inputs.size() != definition_->inputs.size()) {
    std::string list;
    for (const Declaration& input : definition_->inputs) list += "\n  " + to_string(input);
    scope.fail(fmt::format("it was given {} inputs, but takes {}:{}", inputs.size(),
                           definition_->inputs.size(), list));
  }
  Data data;
  for (const Operand& input : inputs) {
    const Declaration& declaration = definition_->inputs[data.size()];
    if (const auto reason = misfit(declaration, input.type())) scope.fail(*reason);
    const auto known = input.is_traced()
                           ? std::nullopt
                           : importer.fold([&] { return std::vector{input.value()}; }, max_folded_size);
    data.push_back(known ? Datum{known->front()} : Datum{input.value(), {declaration.name}});
  }
  return importer.run_main(data, outputs.empty() ? definition_->graph.outputs : outputs);
}

namespace {

/// Calls `visit` for each axis of the graph's inputs, with its symbol.
void for_each_axis(const Definition& definition, Data& data, const auto& visit) {
  for (size_t i = 0; i < data.size(); ++i) {
    auto* value = std::get_if<Value>(&data[i].content);
    int64_t axis = 0;
    for (const Dimension& dimension : definition.inputs[i].shape.value_or(std::vector<Dimension>()))
      if (value != nullptr) visit(*value, axis++, dimension.symbol);
  }
}

/// Ties each axis that is declared as an expression to the lengths of its symbols.
void derive_axes(const Definition& definition, const Binding& binding, Data& data) {
  std::map<std::string, detail::Size> lengths;
  for_each_axis(definition, data, [&](const Value& x, int64_t axis, const std::string& symbol) {
    lengths.emplace(symbol, detail::length_of(x, axis));
  });
  const auto length_of = [&](const std::string& symbol) {
    return lengths.contains(symbol) ? std::optional(lengths.at(symbol)) : std::nullopt;
  };
  for_each_axis(definition, data, [&](Value& x, int64_t axis, const std::string& symbol) {
    if (const auto length =
            binding.is_derived(symbol) ? evaluate_expression(symbol, length_of) : std::nullopt)
      x = detail::with_equal_length(x, axis, *length,
                                    fmt::format("axis {} of an input is not '{}' long", axis, symbol));
  });
}

/// Adds the input with a length for each example, and gives those to the axes with the symbol.
void add_lengths(const Definition& definition, const Binding& binding, const std::string& name, Graph& graph,
                 Data& data) {
  std::optional<Value> counts;
  for (size_t i = 0; i < data.size(); ++i) {
    const Declaration& input = definition.inputs[i];
    const std::vector<Dimension> axes = input.shape.value_or(std::vector<Dimension>());
    const int64_t axis = std::ranges::find(axes, name, &Dimension::symbol) - axes.begin();
    auto* value = std::get_if<Value>(&data[i].content);
    if (value == nullptr || axis == std::ssize(axes)) continue;
    if (axis == 0) fail("'{}' is the first axis of '{}', which must count the examples", name, input.name);
    if (!counts) {
      const Declaration vector{"lengths", i64, std::vector{axes[0]}};
      counts =
          graph.input(vector.name, i64, {value->shape(0)}, binding.input_port(vector, {value->shape(0)}));
    }
    *value = with_lengths(*value, axis, *counts);
  }
}

Graph import_entries(const Definition& definition, const Importer& importer, const Binding& binding,
                     const GraphOptions& options) {
  Graph graph;
  const detail::MaxSize bound(options.max_size);
  const detail::ImportedNode place(definition.files[0].native(), "");
  for (const std::map<std::string, Shape>& shapes : binding.entries()) {
    graph.add_entry("main");
    if (binding.batch().empty()) keep_batch_bounded(graph);
    Data data;
    for (const Declaration& input : definition.inputs) {
      if (const auto fixed = options.constants.find(input.name); fixed != options.constants.end())
        data.push_back({fixed->second});
      else
        data.push_back({graph.input(input.name, input.dtype.value_or(f32), shapes.at(input.name),
                                    binding.input_port(input, shapes.at(input.name))),
                        {input.name}});
    }
    derive_axes(definition, binding, data);
    if (!options.lengths.empty()) add_lengths(definition, binding, options.lengths, graph, data);
    const std::vector<Value> values = importer.run_main(data, binding.output_names());
    for (size_t i = 0; i < values.size(); ++i) {
      const Declaration& output = binding.outputs()[i];
      graph.output(output.name, values[i], binding.output_port(output, values[i]));
    }
  }
  // The copy is finished, so later ops on this thread go to the caller's own graph.
  std::vector<size_t> all(binding.entries().size());
  std::iota(all.begin(), all.end(), 0);
  return graph.with_entries(all);
}

}  // namespace

Graph Model::graph(const GraphOptions& options) const {
  const Importer importer(*definition_);
  const std::string file = files()[0].string();
  const auto bind = [&] {
    try {
      return Binding(*definition_, options);
    } catch (const Error& error) {
      const std::string unknown = importer.unknown_ops();
      throw ImportError(fmt::format("{}: {}{}{}", file, error.what(),
                                    unknown.empty() ? "" : "\nAlso, weft cannot import:", unknown),
                        {});
    }
  };
  const Binding binding = bind();
  Graph graph = import_entries(*definition_, importer, binding, options);
  if (binding.batch().empty()) return graph;
  const std::string refusal = split_refusal(*definition_, [&] {
    GraphOptions samples = options;
    for (auto& [symbol, sizes] : samples.dims) sizes = {std::ranges::max(sizes)};
    samples.dims[binding.batch()].assign(std::begin(sample_batches), std::end(sample_batches));
    importer.decisions.clear();
    Graph both = import_entries(*definition_, importer, Binding(*definition_, samples), samples);
    expect_no_threshold(importer.decisions);
    return both;
  });
  if (refusal.empty()) return graph;
  // Calls that cannot be split may still be smaller, if the model can be imported so.
  try {
    GraphOptions bounded = options;
    bounded.padded.push_back(binding.batch());
    bounded.batch = binding.batch();
    graph = import_entries(*definition_, importer, Binding(*definition_, bounded), bounded);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): other sizes are then refused, with the reason
  }
  return with_split_refusal(graph, refusal);
}

}  // namespace weft::onnx
