#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "batch.h"
#include "binding.h"
#include "bounded/sizes.h"
#include "columns.h"
#include "expression.h"
#include "extent.h"
#include "importer.h"
#include "order.h"
#include "scope_state.h"
#include "text.h"
#include "weft/ops/lengths.h"
#include "weft/runtime/suggest.h"

namespace weft::onnx {

std::string to_string(const Declaration& declaration) {
  std::vector<std::string> axes;
  for (const auto& [size, symbol] : declaration.shape.value_or(std::vector{Dimension{{}, "..."}}))
    axes.push_back(size ? std::to_string(*size) : symbol.empty() ? "?" : symbol);
  return fmt::format("{}: {}[{}]", declaration.name,
                     !declaration.columns.empty() ? "text"
                     : declaration.dtype          ? name_of(*declaration.dtype)
                                                  : "?",
                     fmt::join(axes, ","));
}

Model Model::load(const std::filesystem::path& path, ImportOptions options) {
  const auto definition = std::make_shared<Definition>(read_definition(path));
  for (const auto& [name, lowering] : options.lowerings)
    if (!lowering) fail("the lowering of '{}' is empty", name);
  definition->lowerings = std::move(options.lowerings);
  definition->widens_f16 = options.widen_f16;
  expect_within_limits(*definition);
  find_categories(*definition);
  adopt_weights(*definition);
  return Model(definition);
}

const std::vector<Declaration>& Model::inputs() const { return definition_->inputs; }
const std::vector<Declaration>& Model::optional_inputs() const { return definition_->optional_inputs; }
const std::vector<Declaration>& Model::outputs() const { return definition_->outputs; }
const std::vector<std::filesystem::path>& Model::files() const { return definition_->files; }
const std::vector<Variable>& Model::variables() const { return definition_->variables; }

std::vector<Declaration> Model::inputs_of(const std::vector<std::string>& values) const {
  const Needs needs(definition_->graph, values);
  std::vector<Declaration> needed = inputs();
  std::erase_if(needed, [&](const Declaration& input) { return !needs.names.contains(input.name); });
  return needed;
}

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
  std::vector<Declaration> declared = definition_->inputs;
  declared.insert(declared.end(), optional_inputs().begin(), optional_inputs().end());
  if (inputs.size() < definition_->inputs.size() || inputs.size() > declared.size()) {
    std::string list;
    for (const Declaration& input : definition_->inputs) list += "\n  " + to_string(input);
    if (!optional_inputs().empty())
      list += fmt::format("\n  and up to {} that have a default", optional_inputs().size());
    scope.fail(fmt::format("it was given {} inputs, but takes {}:{}", inputs.size(),
                           definition_->inputs.size(), list));
  }
  Obstacles obstacles;
  const std::vector<std::string>& names = outputs.empty() ? definition_->graph.outputs : outputs;
  const std::vector<std::string> existing = existing_values(*definition_, names, obstacles);
  const Needs needs(definition_->graph, existing);
  std::map<std::string, Datum> data;
  for (size_t i = 0; const Operand& input : inputs) {
    const Declaration& declaration = declared[i++];
    if (!needs.names.contains(declaration.name)) continue;
    if (const auto reason = misfit(declaration, input.type())) scope.fail(*reason);
    const auto known = input.is_traced()
                           ? std::nullopt
                           : importer.fold([&] { return std::vector{input.value()}; }, max_folded_size);
    data[declaration.name] = !declaration.columns.empty() ? text_of_input(declaration, input.value())
                             : known                      ? Datum{known->front()}
                                                          : Datum{input.value(), {declaration.name}};
  }
  const Data results = importer.run_main(data, obstacles.empty() ? names : existing, obstacles);
  if (!obstacles.empty()) throw obstacles.error(files()[0].string());
  std::vector<Value> values;
  values.reserve(results.size());
  for (const Datum& result : results) values.push_back(without_text(result).value());
  return values;
}

namespace {

/// Calls `visit` for each axis of the graph's inputs, with its symbol.
void for_each_axis(const Binding& binding, Data& data, const auto& visit) {
  for (size_t i = 0; i < data.size(); ++i) {
    auto* value = std::get_if<Value>(&data[i].content);
    int64_t axis = 0;
    for (const Dimension& dimension : binding.inputs()[i].shape.value_or(std::vector<Dimension>()))
      if (value != nullptr) visit(*value, axis++, dimension.symbol);
  }
}

/// Ties each axis that is declared as an expression to the lengths of its symbols.
void derive_axes(const Binding& binding, Data& data) {
  std::map<std::string, detail::Size> lengths;
  for_each_axis(binding, data, [&](const Value& x, int64_t axis, const std::string& symbol) {
    lengths.emplace(symbol, detail::length_of(x, axis));
  });
  const auto length_of = [&](const std::string& symbol) {
    return lengths.contains(symbol) ? std::optional(lengths.at(symbol)) : std::nullopt;
  };
  for_each_axis(binding, data, [&](Value& x, int64_t axis, const std::string& symbol) {
    if (const auto length =
            binding.is_derived(symbol) ? evaluate_expression(symbol, length_of) : std::nullopt)
      x = detail::with_equal_length(x, axis, *length,
                                    fmt::format("axis {} of an input is not '{}' long", axis, symbol));
  });
}

/// Adds the input with a length for each example, and gives those to the axes with the symbol.
void add_lengths(const Binding& binding, const std::string& name, Graph& graph, Data& data) {
  std::optional<Value> counts;
  for (size_t i = 0; i < data.size(); ++i) {
    const Declaration& input = binding.inputs()[i];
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

/// Adds the inputs of an entry. One without a shape is an obstacle already.
std::map<std::string, Datum> add_inputs(const Binding& binding, const Binding::Shapes& shapes,
                                        const GraphOptions& options, Graph& graph) {
  graph.add_entry("main");
  if (binding.batch().empty()) keep_batch_bounded(graph);
  Data data;
  for (const Declaration& input : binding.inputs()) {
    if (!shapes.contains(input.name))
      data.push_back({Unusable()});
    else if (const auto fixed = options.constants.find(input.name); fixed != options.constants.end())
      data.push_back({fixed->second});
    else
      data.push_back({graph.input(input.name, input.dtype.value_or(f32), shapes.at(input.name),
                                  binding.input_port(input, shapes.at(input.name))),
                      {input.name}});
  }
  derive_axes(binding, data);
  if (!options.lengths.empty()) add_lengths(binding, options.lengths, graph, data);
  std::map<std::string, Datum> named;
  for (size_t i = 0; const Declaration& input : binding.inputs()) {
    const Datum& datum = data[i++];
    const bool is_text = !input.columns.empty() && shapes.contains(input.name);
    named[input.name] = is_text ? text_of_input(input, datum.value()) : datum;
  }
  return named;
}

/// Adds the obstacles among the nodes, although the options have some already. Open sizes are guessed, twice,
/// and what fails in the same words both times is taken not to depend on the guess.
void try_nodes(const Importer& importer, const Binding& binding, const GraphOptions& options,
               Obstacles& obstacles) {
  const auto met_with = [&](int64_t first_axis, int64_t other_axes) {
    Graph graph;
    std::map<std::string, Datum> inputs;
    try {
      inputs = add_inputs(binding, binding.guessed_shapes(first_axis, other_axes), options, graph);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without inputs, the ops are still looked up
    }
    Obstacles met;
    importer.run_main(inputs, binding.output_names(), met);
    return met;
  };
  const Obstacles first = met_with(1, 64);
  if (!first.empty()) obstacles.add_common(first, met_with(2, 96));
}

Graph import_entries(const Definition& definition, const Importer& importer, const GraphOptions& options,
                     std::string* batch = nullptr) {
  const std::string file = definition.files[0].string();
  const detail::MaxSize bound(options.max_size);
  const detail::ImportedNode place(file, "");
  Obstacles obstacles;
  const Binding binding(definition, options, obstacles);
  if (!obstacles.empty()) {
    try_nodes(importer, binding, options, obstacles);
    throw obstacles.error(file);
  }
  if (batch != nullptr) *batch = binding.batch();
  Graph graph;
  for (const Binding::Shapes& shapes : binding.entries()) {
    const Data results =
        importer.run_main(add_inputs(binding, shapes, options, graph), binding.output_names(), obstacles);
    for (size_t i = 0; results.size() == binding.outputs().size() && i < results.size(); ++i) {
      const Declaration& output = binding.outputs()[i];
      try {
        graph.output(output.name, without_text(results[i]).value(), binding.output_port(output, results[i]));
      } catch (const Error& error) {
        obstacles.add(fmt::format("output '{}': {}", output.name, error.what()));
      }
    }
    if (!obstacles.empty()) throw obstacles.error(file);
  }
  // The copy is finished, so later ops on this thread go to the caller's own graph.
  std::vector<size_t> all(binding.entries().size());
  std::iota(all.begin(), all.end(), 0);
  return graph.with_entries(all);
}

}  // namespace

Graph Model::graph(const GraphOptions& options) const {
  const Importer importer(*definition_);
  std::string batch;
  Graph graph = import_entries(*definition_, importer, options, &batch);
  if (batch.empty()) return graph;
  const std::string refusal = split_refusal(*definition_, [&] {
    GraphOptions samples = options;
    for (auto& [symbol, sizes] : samples.dims) sizes = {std::ranges::max(sizes)};
    samples.dims[batch].assign(std::begin(sample_batches), std::end(sample_batches));
    importer.decisions.clear();
    Graph both = import_entries(*definition_, importer, samples);
    expect_no_threshold(importer.decisions);
    return both;
  });
  if (refusal.empty()) return graph;
  // Calls that cannot be split may still be smaller, if the model can be imported so.
  try {
    GraphOptions bounded = options;
    bounded.padded.push_back(batch);
    bounded.batch = batch;
    graph = import_entries(*definition_, importer, bounded);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): other sizes are then refused, with the reason
  }
  return with_split_refusal(graph, refusal);
}

}  // namespace weft::onnx
